//! Writes instruction streams that move data, in each of their forms.

/// A DMA channel of a shim.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Write0,
    Write1,
    Read0,
    Read1,
}

/// The channels of a vector addition in column 0.
pub const VADD_ROUTES: [(u32, Channel); 3] =
    [(0, Channel::Read0), (0, Channel::Read1), (0, Channel::Write0)];

/// A descriptor. Lengths and steps are in words, and `offset` is in bytes.
#[derive(Debug, Clone, Copy)]
pub struct Transfer {
    pub buffer: u32,
    pub offset: u64,
    pub words: u32,
    pub wraps: [u32; 2],
    pub steps: [u32; 3],
    pub iterations: u32,
    pub iteration_step: u32,
    pub next: Option<u32>,
}

impl Transfer {
    pub fn new(buffer: u32, words: u32) -> Self {
        let (wraps, steps) = ([0; 2], [1; 3]);
        Self {
            buffer,
            offset: 0,
            words,
            wraps,
            steps,
            iterations: 1,
            iteration_step: 1,
            next: None,
        }
    }

    fn registers(self) -> [u32; 8] {
        const VALID: u32 = 1 << 25;
        [
            self.words,
            self.offset as u32,
            0,
            self.wraps[0] << 20 | (self.steps[0] - 1),
            self.wraps[1] << 20 | (self.steps[1] - 1),
            self.steps[2] - 1,
            (self.iterations - 1) << 20 | (self.iteration_step - 1),
            VALID | self.next.map_or(0, |next| next << 27 | 1 << 26),
        ]
    }
}

#[derive(Debug, Clone)]
pub enum Step {
    /// Writes the descriptor of this column and number, and patches its address.
    Describe(u32, u32, Transfer),
    /// Starts the descriptor of this column and number on a channel, so many times.
    Start(u32, u32, Channel, u32),
    /// Writes a value to an address.
    Write(u32, u32),
    /// These words are one operation, in any form.
    Raw(Vec<u32>),
}

#[derive(Debug, Clone)]
pub struct Stream {
    pub hw_gen: u8,
    pub steps: Vec<Step>,
}

fn queue(channel: Channel) -> u32 {
    0x1_d204 + 8 * channel as u32
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Stream {
    pub fn new(hw_gen: u8) -> Self {
        Self { hw_gen, steps: Vec::new() }
    }

    /// Reads so many numbers from the buffers 0 and 1, and writes as many to buffer 2.
    pub fn vadd(hw_gen: u8, numbers: u32) -> Self {
        Self::new(hw_gen)
            .transfer(Channel::Write0, Transfer::new(2, numbers))
            .transfer(Channel::Read0, Transfer::new(0, numbers))
            .transfer(Channel::Read1, Transfer::new(1, numbers))
    }

    /// Returns a stream like [`Stream::vadd`] that adds a parameter from a scratchpad to a register
    /// before its last transfer starts, as mlir-aie does to move that transfer.
    pub fn with_parameter(hw_gen: u8, numbers: u32, register: u32) -> Self {
        let mut stream = Self::vadd(hw_gen, numbers);
        stream.steps.insert(0, Step::Raw(vec![10, 8, 0, 0]));
        stream.steps.insert(stream.steps.len() - 1, Step::Raw(vec![12, 4, register]));
        stream
    }

    /// Adds one transfer in column 0.
    pub fn transfer(self, channel: Channel, transfer: Transfer) -> Self {
        let number = channel as u32;
        self.step(Step::Describe(0, number, transfer)).step(Step::Start(0, number, channel, 1))
    }

    pub fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    /// Returns the long form, as mlir-aie writes it.
    pub fn long(&self) -> Vec<u8> {
        self.with_header(false)
    }

    pub fn short(&self) -> Vec<u8> {
        self.with_header(true)
    }

    fn with_header(&self, is_short: bool) -> Vec<u8> {
        // The bytes beside an opcode may be anything.
        const LITTER: u32 = 0xa5c3_9600;
        let write = |address: u32, value: u32| match is_short {
            true => vec![LITTER, address, value],
            false => vec![LITTER, 0, address, 0, value, 24],
        };
        let mut operations = Vec::new();
        for step in &self.steps {
            match *step {
                Step::Describe(column, number, transfer) => {
                    let address = column << 25 | (0x1_d000 + 0x20 * number);
                    let (buffer, low, high) =
                        (transfer.buffer, transfer.offset as u32, (transfer.offset >> 32) as u32);
                    let (block, patch) = match is_short {
                        true => {
                            (vec![1, address, 44], vec![0x81, 24, address + 4, buffer, low, high])
                        }
                        false => (
                            vec![1, 0, address, 48],
                            vec![0x81, 48, 0, 0, 0, 0, address + 4, 0, buffer, 0, low, high],
                        ),
                    };
                    operations.extend([[&block[..], &transfer.registers()].concat(), patch]);
                }
                Step::Start(column, number, channel, times) => {
                    operations
                        .push(write(column << 25 | queue(channel), (times - 1) << 16 | number));
                }
                Step::Write(address, value) => operations.push(write(address, value)),
                Step::Raw(ref words) => operations.push(words.clone()),
            }
        }
        let body = operations.concat();
        let first = u32::from_le_bytes([is_short.into(), (!is_short).into(), self.hw_gen, 6]);
        let header = [first, 0x104, operations.len() as u32, 16 + 4 * body.len() as u32];
        [bytes(&header), bytes(&body)].concat()
    }

    /// Returns the layout of early 2024, which is always in hex.
    pub fn old(&self) -> String {
        let mut words = vec![3, 0x0100_0405, 0x55ff];
        for step in &self.steps {
            match *step {
                Step::Describe(column, number, transfer) => {
                    words.extend([
                        6 << 24 | column << 16 | 1 << 8 | transfer.buffer << 4 | number,
                        0,
                    ]);
                    words.extend(transfer.registers());
                }
                Step::Start(column, number, channel, times) => {
                    words.extend([
                        2 << 24 | column << 16,
                        queue(channel),
                        (times - 1) << 16 | number,
                    ]);
                }
                Step::Write(address, value) => {
                    let (column, row) = (address >> 25, address >> 20 & 0x1f);
                    words.extend([2 << 24 | column << 16 | row << 8, address & 0xf_ffff, value]);
                }
                Step::Raw(ref raw) => words.extend(raw),
            }
        }
        crate::companions::in_hex(&bytes(&words))
    }
}
