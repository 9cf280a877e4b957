//! A kernel to put in a binary, with its XML and JSON as v++ writes them.

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Kernel {
    pub name: String,
    /// The type and the name of each argument.
    pub args: Vec<(String, String)>,
    pub units: usize,
    /// The bank of the first unit's buffers. Each further unit takes the next.
    pub bank: usize,
    /// Makes it an NPU's kernel, which runs from the PDI of this id.
    pub dpu_id: Option<u64>,
    /// How it is started: `ap_ctrl_hs`, `ap_ctrl_none` or `user_managed`.
    pub protocol: &'static str,
    /// The banks of each pointer in turn, such as `HBM[0:3]` or `HOST[0]`. If any kernel has these, the
    /// card has HBM in place of DDR.
    pub wires: &'static [&'static str],
    /// For each stream in turn, its port's mode and the number of its connection. Each further unit takes
    /// the next connection.
    pub streams: &'static [(&'static str, usize)],
    /// Makes it an OpenCL C kernel that is compiled for work-groups of this size, or for any if the
    /// size is all zeros.
    pub work_group: Option<[usize; 3]>,
    /// Further attributes of its element in the XML, such as `mailbox="both"`. Its arguments then
    /// follow three more control registers.
    pub features: &'static str,
}

/// An argument, with the place that v++ would give it.
struct Argument<'a> {
    id: usize,
    type_name: &'a str,
    name: &'a str,
    qualifier: u8,
    port: &'static str,
    size: usize,
    offset: usize,
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

impl Kernel {
    /// Returns a kernel with one unit, and the arguments of the usual vector addition.
    pub fn new(name: &str) -> Self {
        let kernel = Self {
            name: name.into(),
            args: Vec::new(),
            units: 1,
            bank: 0,
            dpu_id: None,
            protocol: "ap_ctrl_hs",
            wires: &[],
            streams: &[],
            work_group: None,
            features: "",
        };
        kernel.args(&["int* in1", "int* in2", "int* out", "unsigned int size"])
    }

    pub fn args(self, declarations: &[impl AsRef<str>]) -> Self {
        let split = declarations.iter().map(|text| text.as_ref().rsplit_once(' ').unwrap());
        Self { args: split.map(|(kind, name)| (kind.into(), name.into())).collect(), ..self }
    }

    pub fn units(self, units: usize) -> Self {
        Self { units, ..self }
    }

    pub(crate) fn unit_names(&self) -> impl Iterator<Item = String> {
        (1..=self.units).map(|number| format!("{}_{number}", self.name))
    }

    fn arguments(&self) -> Vec<Argument<'_>> {
        let mut arguments = Vec::new();
        let mut end = 0;
        let first = if self.features.is_empty() { 0x10 } else { 0x1c };
        for (id, (type_name, name)) in self.args.iter().enumerate() {
            let (qualifier, port, size) = match type_name.as_str() {
                pointer if pointer.ends_with('*') => (1, "M_AXI_GMEM", 8),
                stream if stream.starts_with("hls::stream") => (4, "AXIS", 4),
                "uint64_t" | "double" => (0, "S_AXI_CONTROL", 8),
                "ap_uint<512>" => (0, "S_AXI_CONTROL", 64),
                _ => (0, "S_AXI_CONTROL", 4),
            };
            // An NPU's kernel has no control registers, and its arguments follow each other.
            let offset = if self.args[0].1 == "opcode" { end } else { end.max(first + 12 * id) };
            end = offset + size;
            arguments.push(Argument { id, type_name, name, qualifier, port, size, offset });
        }
        arguments
    }

    /// Returns the kernel's XML. `next_base` gives the address of each unit's registers in turn.
    pub(crate) fn xml(&self, mut next_base: impl FnMut() -> u64) -> String {
        let name = escaped(&self.name);
        let protocol = self.protocol;
        let mut xml = format!(
            r#"        <kernel name="{name}" language="c" vlnv="xilinx.com:hls:{name}:1.0" preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="true" hwControlProtocol="{protocol}">
          <port name="M_AXI_GMEM" mode="master" range="0xFFFFFFFF" dataWidth="512" portType="addressable" base="0x0"/>
          <port name="S_AXI_CONTROL" mode="slave" range="0x1000" dataWidth="32" portType="addressable" base="0x0"/>
"#
        );
        if !self.features.is_empty() {
            xml = xml.replace(" interrupt=", &format!(" {} interrupt=", self.features));
        }
        if let Some(id) = self.dpu_id {
            xml = xml.replace(r#"hwControlProtocol="ap_ctrl_hs""#, r#"type="dpu""#);
            xml +=
                &format!(r#"<extended-data subtype="1" functional="0" dpu_kernel_id="{id:#x}"/>"#);
        }
        let mut modes = self.streams.iter().map(|(mode, _)| mode);
        for Argument { id, type_name, name, qualifier, port, size, offset } in self.arguments() {
            let mut port = port.to_owned();
            if let Some(mode) = (port == "AXIS").then(|| modes.next()).flatten() {
                port += &id.to_string();
                xml += &format!(
                    r#"<port name="{port}" mode="{mode}" dataWidth="32" portType="stream"/>"#
                );
            }
            // A register is a whole word, and the host's value may be shorter.
            let host_size = if type_name == "short" { 2 } else { size };
            let type_name = escaped(type_name);
            let name = escaped(name);
            xml += &format!(
                r#"          <arg name="{name}" addressQualifier="{qualifier}" id="{id}" port="{port}" size="{size:#x}" offset="{offset:#x}" hostOffset="0x0" hostSize="{host_size:#x}" type="{type_name}"/>
"#
            );
        }
        xml += &self.work_xml();
        for unit in self.unit_names() {
            let unit = escaped(&unit);
            let base = next_base();
            xml += &format!(
                r#"          <instance name="{unit}">
            <addrRemap base="{base:#x}" range="0x10000" port="S_AXI_CONTROL"/>
          </instance>
"#
            );
        }
        xml + "        </kernel>\n"
    }

    /// Returns the sizes of its work-groups, and the registers in which an OpenCL C kernel gets them.
    fn work_xml(&self) -> String {
        let mut xml = String::new();
        if self.work_group.is_some() {
            let names = ["group_id", "global_id", "global_size", "local_size"];
            let components = names.into_iter().flat_map(|name| [name; 3]).chain(["work_dim"]);
            for (place, name) in components.enumerate() {
                let offset = 0x100 + 8 * place;
                xml += &format!(
                    r#"          <arg name="{name}" addressQualifier="0" id="" port="S_AXI_CONTROL" size="0x4" offset="{offset:#x}" hostOffset="0x0" hostSize="0x4" type="uint"/>
"#
                );
            }
        }
        let required = self.work_group.unwrap_or([1; 3]);
        let largest = if required == [0; 3] { [64, 0, 0] } else { required };
        for (element, [x, y, z]) in [("compile", required), ("max", largest)] {
            xml += &format!("          <{element}WorkGroupSize x=\"{x}\" y=\"{y}\" z=\"{z}\"/>\n");
        }
        xml
    }

    /// Returns the kernel's entry in BUILD_METADATA, which repeats the XML.
    pub(crate) fn json(&self) -> Value {
        let mut arguments = Vec::new();
        for argument in self.arguments() {
            arguments.push(json!({
                "name": argument.name,
                "address_qualifier": argument.qualifier.to_string(),
                "id": argument.id.to_string(),
                "port": argument.port,
                "size": format!("{:#x}", argument.size),
                "offset": format!("{:#x}", argument.offset),
                "host_offset": "0x0",
                "host_size": format!("{:#x}", argument.size),
                "type": argument.type_name,
            }));
        }
        let instances: Vec<Value> = self.unit_names().map(|name| json!({"name": name})).collect();
        json!({"name": self.name, "arguments": arguments, "instances": instances})
    }
}
