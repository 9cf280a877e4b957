#!/usr/bin/env bash
# Starts a three-node Slurm cluster in the current folder, runs the documented steps on it, and
# stops it. The Slurm test runs this in namespaces of its own, and checks the files that it leaves.
set -euo pipefail
export PATH=$PATH:/usr/sbin SLURM_CONF=$PWD/slurm.conf

ip link set lo up
# Slurm resolves no address, not even a loopback one, on a host that has only 127.0.0.1.
ip address add 127.0.0.2/8 dev lo

cat >prolog <<EOF
#!/bin/sh
cat "$PWD/\$SLURMD_NODENAME.env"
EOF
chmod +x prolog
mkdir state
cat >slurm.conf <<EOF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
MpiDefault=none
ProctrackType=proctrack/linuxproc
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/state/%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/%n.pid
TaskProlog=$PWD/prolog
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=DEFAULT CPUs=8
NodeName=node1 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 Port=17001 Features=big-memory,xcl-of-the-old-shell
NodeName=node2 NodeAddr=127.0.0.1 Port=17002
NodeName=node3 NodeAddr=127.0.0.1 Port=17003
PartitionName=fpga Nodes=ALL Default=YES
EOF

start() {
  slurmctld -D -c >>slurmctld.log 2>&1 &
  daemons=($!)
  for node in node1 node2 node3; do
    mapfile -t daemon <$node.daemon
    "${daemon[@]}" -D -N $node >>$node.log 2>&1 &
    daemons+=($!)
  done
  until [ "$(sinfo --noheader --states=idle --responding --format=%D 2>/dev/null)" = 3 ]; do
    for pid in "${daemons[@]}"; do kill -0 "$pid"; done
    sleep 0.2
  done
}
stop() {
  kill "${daemons[@]}"
  wait
}
trap stop EXIT
start

# Until Slurm counts the cards, a constraint alone is enough.
bash -e gather >scan.out
bash -e label
for binary in final.xclbin vadd_u50.xclbin kernels.bin; do
  # shellcheck disable=SC2016
  srun --constraint="$(xclmatch fleet constraint bins/$binary)" \
    xclmatch run --kernel vadd bins -- sh -c 'echo $SLURMD_NODENAME $(basename {xclbin})' >>placed
done

# The administrator merges the comments of gres.conf into slurm.conf, and restarts Slurm.
bash -e count >/dev/null
sed -n 's/^# *\(GresTypes=\)/\1/p' gres.conf >>slurm.conf
sed -n 's/^# *NodeName=/NodeName=/p' gres.conf | while read -r node resources; do
  sed -i "s/^$node .*/& $resources/" slurm.conf
done
stop
start
bash -e gather >scan-again.out
bash -e label
sinfo --noheader --Node --format="%N %f %b" >features

# The first U50 is granted to a job that never touches it, so no lease shows that it is taken.
u50=$(xclmatch fleet constraint --format gres bins/final.xclbin)
idle_job=$(sbatch --parsable --gres="$u50" --wrap 'sleep 200')
until [ "$(squeue --noheader --jobs="$idle_job" --format=%T)" = RUNNING ]; do sleep 0.2; done
{
  srun --gres="$u50" xclmatch run bins/final.xclbin -- echo '{bdf}'
  for request in --gres="$u50" --nodelist=node1; do
    srun "$request" xclmatch devices | awk '/^0000/ { print $3 }' | paste -sd' '
  done
} >granted
scancel "$idle_job"

# Sixteen jobs share five cards. None has --wait, so one that found its card taken would fail.
# A job for a U50 also stays until both of those have a job, which takes two at once on one node.
cat >stay <<'END'
sleep 2
[ "$1" = final.xclbin ] || exit 0
touch "u50.$XCLMATCH_BDF"
until [ "$(ls u50.* | wc -l)" = 2 ]; do sleep 0.2; done
END
waits=()
for view in --confine --no-confine --confine --no-confine; do
  for binary in final.xclbin vadd_u50.xclbin kernels.bin old/vadd.xclbin; do
    sbatch --wait --quiet --gres="$(xclmatch fleet constraint --format gres bins/$binary)" --wrap \
      "xclmatch run $view bins/$binary -- sh -ec './host {xclbin} {index} {bdf}; sh stay $binary; echo $binary \$SLURMD_NODENAME {bdf} >>crowd'" &
    waits+=($!)
  done
done
for pid in "${waits[@]}"; do wait "$pid" || { cat slurm-*.out >&2 && exit 1; }; done

SBATCH_WAIT=1 bash -e submit
# With no constraint to give, the documented step must submit nothing.
mv bins/kernels.bin .
if SBATCH_WAIT=1 bash submit >unconstrained; then
  exit 1
fi
if sbatch --constraint="$(xclmatch fleet constraint bins/fft.xclbin)" --wrap true 2>refused; then
  exit 1
fi

# A site writes its own gres.conf, and gives its types another order in slurm.conf.
mkdir site
ln -s /dev/dri/renderD129 site/second
touch site/other site/management
cat >gres.conf <<EOF
NodeName=node1 Name=fpga Type=a \\
  MultipleFiles=$PWD/site/management,/dev/dri/renderD128
NodeName=node[1-1] Name=fpga Type=b Files=$PWD/site/other,$PWD/site/second # Another vendor's is first.
NodeName=node1 Name = fpga Type="a" File=/dev/dri/renderD[130-130]
EOF
sed -i 's/ Gres=[^ ]*//; /^NodeName=node1 /s/$/ Gres=fpga:b:2,fpga:a:2/' slurm.conf
stop
start
mapfile -t daemon <node1.daemon
"${daemon[@]}" -G -N node1 2>&1 | sed -n 's/.*Gres Name=fpga.* File=\([^ ]*\).*/\1/p' >slurms-order
cat >ready <<'END'
xclmatch devices | awk '/^0000.* ready / { print $1 }' | paste -sd' '
END
# Each job keeps its card, so that the next gets the next index.
for kind in b b a a; do
  job=$(sbatch --parsable --gres=fpga:$kind:1 --wrap "sh ready >ready.\$SLURM_JOB_ID; mv ready.\$SLURM_JOB_ID done.\$SLURM_JOB_ID; sleep 200")
  until [ -e "done.$job" ]; do sleep 0.2; done
  echo "$(scontrol --details show job "$job" | grep -o 'IDX:[0-9]*' | head -1) $(cat "done.$job")" >>site-grants
done
scancel --partition=fpga
srun --nodelist=node2 true : --gres=fpga:a:1 sh ready >heterogeneous
srun --gres=fpga:a:1 env -u SLURMD_NODENAME sh ready >adopted
