//! Decompressors that check their checksums, and take several streams in a row.

use std::io::{self, BufRead, BufReader, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::Packing;
use crate::limits;

const BUFFER: usize = 1 << 16;

/// `kind` is one of the three compressed ones.
pub(super) fn decoder<'a>(kind: Packing, compressed: impl Read + 'a) -> Box<dyn Read + 'a> {
    let compressed = BufReader::with_capacity(BUFFER, compressed);
    let window = limits::DICTIONARY.max;
    match kind {
        Packing::Xz => {
            // The decoder's own state comes on top of its dictionary.
            let kib = (window >> 10) as u32 + 1024;
            Box::new(lzma_rust2::XzReader::new_mem_limit(compressed, true, kib))
        }
        Packing::Zstd => {
            let mut frame = FrameDecoder::new();
            frame.set_max_window_size(window);
            Box::new(Zstd { compressed, frame, is_in_frame: false })
        }
        _ => Box::new(flate2::bufread::MultiGzDecoder::new(compressed)),
    }
}

struct Zstd<R> {
    compressed: R,
    frame: FrameDecoder,
    is_in_frame: bool,
}

impl<R: BufRead> Zstd<R> {
    fn start_frame(&mut self) -> io::Result<()> {
        match self.frame.reset(&mut self.compressed) {
            Ok(()) => self.is_in_frame = true,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                io::copy(&mut (&mut self.compressed).take(length.into()), &mut io::sink())?;
            }
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }

    fn end_frame(&mut self) -> io::Result<()> {
        self.is_in_frame = false;
        match self.frame.get_checksum_from_data() {
            Some(sum) if Some(sum) != self.frame.get_calculated_checksum() => {
                Err(io::Error::other("its checksum is wrong"))
            }
            _ => Ok(()),
        }
    }
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.is_in_frame {
                if self.compressed.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.start_frame()?;
            } else if self.frame.can_collect() > 0 {
                return self.frame.read(buffer);
            } else if self.frame.is_finished() {
                self.end_frame()?;
            } else {
                let some = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.compressed, some).map_err(io::Error::other)?;
            }
        }
    }
}
