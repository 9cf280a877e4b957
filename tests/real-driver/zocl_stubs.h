/* What zocl takes from Xilinx's own kernel, so that it compiles for Debian's. This is included before
 * each of its files. The board then has no FPGA manager and no overlays, and the flag
 * __NONE_PETALINUX__ gives it no AI Engine. */

/* zocl misuses one of its lists, which Xilinx's kernels do not check. */
#undef CONFIG_DEBUG_LIST

#define _LINUX_FPGA_MGR_H
#define FPGA_MGR_PARTIAL_RECONFIG 1
#define FPGA_MGR_CONFIG_DMA_BUF 2

struct fpga_manager {
  unsigned long flags;
  void *dmabuf;
};

struct fpga_image_info {
  unsigned flags;
  const char *buf;
  unsigned long count;
};

#define of_fpga_mgr_get(node) ((struct fpga_manager *)0)
#define fpga_mgr_put(manager) ((void)0)
#define fpga_mgr_load(manager, info) (-ENODEV)
#define fpga_image_info_alloc(device) ((struct fpga_image_info *)0)
#define fpga_image_info_free(info) ((void)0)
#define aie_partition_get_freq(device, frequency) (-ENODEV)
#define aie_partition_set_freq_req(device, frequency) (-ENODEV)
