//! The decompressors for gzip, xz and zstd.
//!
//! Each checks its checksums, takes several streams in a row, and passes over the zeros with which
//! `bsdtar` pads what it writes to a pipe.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::limits;

const BUFFER: usize = 1 << 16;

pub(super) fn gzip(compressed: impl Read) -> impl Read {
    Gzip(Some(GzDecoder::new(BufReader::with_capacity(BUFFER, compressed))))
}

pub(super) fn xz(compressed: impl Read) -> impl Read {
    // The decoder's own state comes on top of its dictionary.
    let memory_in_kib = (limits::DICTIONARY.max >> 10) as u32 + 1024;
    let compressed = BufReader::with_capacity(BUFFER, compressed);
    Xz(XzReader::new_mem_limit(compressed, true, memory_in_kib))
}

pub(super) fn zstd(compressed: impl Read) -> impl Read {
    let mut frame = FrameDecoder::new();
    frame.set_max_window_size(limits::DICTIONARY.max);
    Zstd { compressed: BufReader::with_capacity(BUFFER, compressed), frame, is_in_frame: false }
}

/// Reads past any zeros. Returns true if something else follows them.
fn skip_padding(compressed: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffered = compressed.fill_buf()?;
        let zeros = buffered.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(!buffered.is_empty());
        }
        compressed.consume(zeros);
    }
}

/// The decoder of the current stream. There is none after the last stream.
struct Gzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let length = decoder.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            if let Some(mut rest) = self.0.take().map(GzDecoder::into_inner)
                && skip_padding(&mut rest)?
            {
                self.0 = Some(GzDecoder::new(rest));
            }
        }
        Ok(0)
    }
}

/// Names the limit where the decoder only says that it is out of memory.
struct Xz<R>(R);

impl<R: Read> Read for Xz<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                Err(limits::DICTIONARY.exceeded().into())
            }
            result => result,
        }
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
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => {
                return Err(limits::DICTIONARY.exceeded().into());
            }
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }

    fn end_frame(&mut self) -> io::Result<()> {
        self.is_in_frame = false;
        let recorded = self.frame.get_checksum_from_data();
        if recorded.is_some() && recorded != self.frame.get_calculated_checksum() {
            return Err(io::Error::other("its checksum is wrong"));
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.is_in_frame {
                if !skip_padding(&mut self.compressed)? {
                    return Ok(0);
                }
                self.start_frame()?;
            } else if self.frame.can_collect() > 0 {
                return self.frame.read(buffer);
            } else if self.frame.is_finished() {
                self.end_frame()?;
            } else {
                let block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame.decode_blocks(&mut self.compressed, block).map_err(io::Error::other)?;
            }
        }
    }
}
