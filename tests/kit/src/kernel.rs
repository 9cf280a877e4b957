//! A kernel to put in a binary, with its XML and JSON as v++ writes them.

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Kernel {
    pub name: String,
    /// Type and name.
    pub args: Vec<(String, String)>,
    pub units: usize,
    /// The bank of the first unit's buffers. Each further unit takes the next.
    pub bank: usize,
    /// Makes it an NPU's kernel, which runs from the PDI of this id.
    pub dpu_id: Option<u64>,
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

impl Kernel {
    /// One unit, and the arguments of the usual vector addition.
    pub fn new(name: &str) -> Self {
        let kernel = Self { name: name.into(), args: Vec::new(), units: 1, bank: 0, dpu_id: None };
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

    /// Each argument's index, type, name, qualifier, port, size and offset.
    fn placed(&self) -> impl Iterator<Item = (usize, &str, &str, u8, &str, u8, usize)> {
        let mut end = 0;
        self.args.iter().enumerate().map(move |(id, (kind, name))| {
            let (qualifier, port, size) = match kind.as_str() {
                _ if kind.ends_with('*') => (1, "M_AXI_GMEM", 8),
                _ if kind.starts_with("hls::stream") => (4, "AXIS", 4),
                "uint64_t" | "double" => (0, "S_AXI_CONTROL", 8),
                "ap_uint<512>" => (0, "S_AXI_CONTROL", 64),
                _ => (0, "S_AXI_CONTROL", 4),
            };
            // An NPU's kernel has no control registers, and its arguments follow each other.
            let offset = if self.name == "MLIR_AIE" { end } else { end.max(0x10 + 12 * id) };
            end = offset + usize::from(size);
            (id, kind.as_str(), name.as_str(), qualifier, port, size, offset)
        })
    }

    pub(crate) fn xml(&self, mut base: impl FnMut() -> u64) -> String {
        let name = escaped(&self.name);
        let mut xml = format!(
            r#"        <kernel name="{name}" language="c" vlnv="xilinx.com:hls:{name}:1.0" preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="true" hwControlProtocol="ap_ctrl_hs">
          <port name="M_AXI_GMEM" mode="master" range="0xFFFFFFFF" dataWidth="512" portType="addressable" base="0x0"/>
          <port name="S_AXI_CONTROL" mode="slave" range="0x1000" dataWidth="32" portType="addressable" base="0x0"/>
"#
        );
        if let Some(id) = self.dpu_id {
            xml = xml.replace(r#"hwControlProtocol="ap_ctrl_hs""#, r#"type="dpu""#);
            xml +=
                &format!(r#"<extended-data subtype="1" functional="0" dpu_kernel_id="{id:#x}"/>"#);
        }
        for (id, kind, name, qualifier, port, size, offset) in self.placed() {
            // A register is a whole word, and the host's value may be shorter.
            let host_size = if kind == "short" { 2 } else { size };
            let kind = escaped(kind);
            let name = escaped(name);
            xml += &format!(
                r#"          <arg name="{name}" addressQualifier="{qualifier}" id="{id}" port="{port}" size="{size:#x}" offset="{offset:#x}" hostOffset="0x0" hostSize="{host_size:#x}" type="{kind}"/>
"#
            );
        }
        xml += "          <compileWorkGroupSize x=\"1\" y=\"1\" z=\"1\"/>\n";
        xml += "          <maxWorkGroupSize x=\"1\" y=\"1\" z=\"1\"/>\n";
        for unit in self.unit_names() {
            let unit = escaped(&unit);
            let base = base();
            xml += &format!(
                r#"          <instance name="{unit}">
            <addrRemap base="{base:#x}" range="0x10000" port="S_AXI_CONTROL"/>
          </instance>
"#
            );
        }
        xml + "        </kernel>\n"
    }

    /// BUILD_METADATA repeats the XML.
    pub(crate) fn json(&self) -> Value {
        let argument = |(id, kind, name, qualifier, port, size, offset): (
            usize,
            &str,
            &str,
            u8,
            &str,
            u8,
            usize,
        )| {
            json!({"name": name, "address_qualifier": qualifier.to_string(), "id": id.to_string(), "port": port,
                "size": format!("{size:#x}"), "offset": format!("{offset:#x}"), "host_offset": "0x0",
                "host_size": format!("{size:#x}"), "type": kind})
        };
        let instances: Vec<Value> = self.unit_names().map(|name| json!({"name": name})).collect();
        json!({"name": self.name, "arguments": self.placed().map(argument).collect::<Vec<_>>(), "instances": instances})
    }
}
