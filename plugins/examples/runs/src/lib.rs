//! `example.runs/1`, a run-length encoding that suits pruned weights.
//!
//! A part is stored as its frames, each of which holds 64 KiB, and then the stored length of each
//! frame as a little-endian u32. So a ranged read decodes only the frames that it touches.

mod abi;
mod codec;

use std::ffi::{c_void, CStr};
use std::mem::size_of;
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{ptr, slice};

use abi::{Status, Str, Unused};

const FRAME: u64 = 1 << 16;
const LONGEST_FRAME: u64 = codec::bound(FRAME as usize) as u64;
const ENTRY: u64 = size_of::<u32>() as u64;

const DESCRIPTOR: &CStr = cr#"
  id: "example.runs/1"
  summary: "Run lengths, in frames of 64 KiB"
  encoding {}
  vectors { name: "two bytes and a run" hex: "0102 0000000000" encoded_hex: "010102 8200 05000000" }
  vectors { name: "a run too long" hex: "000000" encoded_hex: "8200 02000000" breaks: "Encoding" }
"#;

static HOST: AtomicPtr<abi::Host> = AtomicPtr::new(ptr::null_mut());

fn host() -> &'static abi::Host {
    // The entry function has stored a table that lives as long as the process.
    unsafe { &*HOST.load(Ordering::Acquire) }
}

fn borrow(bytes: &[u8]) -> Str {
    Str {
        data: bytes.as_ptr(),
        size: bytes.len(),
    }
}

fn error(kind: u32, cause: &str) -> Status {
    let info = abi::ErrorInfo {
        size: size_of::<abi::ErrorInfo>(),
        kind,
        cause: borrow(cause.as_bytes()),
    };
    unsafe { ((*host().error).make)(&info) }
}

fn malformed(cause: &str) -> Status {
    error(abi::ERROR_MALFORMED, cause)
}

fn checked(status: Status) -> Result<(), Status> {
    status.is_null().then_some(()).ok_or(status)
}

/// Runs the body of a callback, so that no panic reaches the host.
fn guard(body: impl FnOnce() -> Result<(), Status>) -> Status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(result) => result.err().unwrap_or(ptr::null_mut()),
        Err(_) => error(abi::ERROR_PLUGIN, "the plugin panicked"),
    }
}

// Encoding has no state, so one encoder serves every part.

static ENCODER: abi::Encoder = abi::Encoder {
    size: size_of::<abi::Encoder>(),
    this: ptr::null_mut(),
    frame_length: FRAME,
    max_encoded_length: LONGEST_FRAME,
    encode,
    finish,
    release: release_encoder,
};

unsafe extern "C" fn begin(
    _: Unused,
    _part: Unused,
    _options: Unused,
    out: *mut *const abi::Encoder,
) -> Status {
    *out = &ENCODER;
    ptr::null_mut()
}

unsafe extern "C" fn encode(
    _: *mut c_void,
    _frame: u64,
    bytes: Str,
    out: *mut u8,
    written: *mut usize,
) -> Status {
    guard(|| {
        let packets = codec::encode(slice::from_raw_parts(bytes.data, bytes.size));
        slice::from_raw_parts_mut(out, LONGEST_FRAME as usize)[..packets.len()]
            .copy_from_slice(&packets);
        *written = packets.len();
        Ok(())
    })
}

unsafe extern "C" fn finish(
    _: *mut c_void,
    lengths: *const u64,
    count: usize,
    out: *mut *mut c_void,
) -> Status {
    guard(|| {
        let table: Vec<u8> = (0..count)
            .flat_map(|i| (*lengths.add(i) as u32).to_le_bytes())
            .collect();
        let view = abi::ValueView {
            size: size_of::<abi::ValueView>(),
            kind: abi::KIND_BYTES,
            negative: false,
            bits: 0,
            bytes: borrow(&table),
        };
        checked(((*host().value).make)(&view, out))
    })
}

unsafe extern "C" fn release_encoder(_: *mut c_void) {}

// Decoding. The stored bytes may be hostile.

struct Decoder {
    slots: abi::Reader,
    stored: &'static abi::Reader, // it outlives the decoder
    starts: Vec<u64>,             // of each stored frame, and of the table after them
    length: u64,
}

fn read_stored(stored: &abi::Reader, offset: u64, length: u64) -> Result<Vec<u8>, Status> {
    let mut bytes = vec![0; length as usize];
    if length > 0 {
        checked(unsafe { (stored.read)(stored.this, offset, bytes.as_mut_ptr(), bytes.len()) })?;
    }
    Ok(bytes)
}

fn read_starts(stored: &abi::Reader, stored_length: u64, length: u64) -> Result<Vec<u64>, Status> {
    let table_length = length.div_ceil(FRAME) * ENTRY;
    let table = stored_length
        .checked_sub(table_length)
        .ok_or_else(|| malformed("the table of frames is cut short"))?;
    let mut starts = vec![0];
    let mut end = 0;
    for entry in read_stored(stored, table, table_length)?.chunks(ENTRY as usize) {
        let frame_length = u64::from(u32::from_le_bytes([entry[0], entry[1], entry[2], entry[3]]));
        if frame_length > LONGEST_FRAME {
            return Err(malformed("a frame is longer than any encoder makes one"));
        }
        end += frame_length;
        starts.push(end);
    }
    (end == table)
        .then_some(starts)
        .ok_or_else(|| malformed("the frames do not end where their table starts"))
}

impl Decoder {
    fn frame(&self, index: u64) -> Result<Vec<u8>, Status> {
        let (start, end) = (self.starts[index as usize], self.starts[index as usize + 1]);
        let packets = read_stored(self.stored, start, end - start)?;
        let length = FRAME.min(self.length - index * FRAME);
        codec::decode(&packets, length as usize)
            .ok_or_else(|| malformed("a frame does not decode to its length"))
    }

    fn read(&self, mut offset: u64, mut out: &mut [u8]) -> Result<(), Status> {
        while !out.is_empty() {
            let frame = self.frame(offset / FRAME)?;
            let wanted = &frame[(offset % FRAME) as usize..];
            let (piece, rest) = out.split_at_mut(wanted.len().min(out.len()));
            piece.copy_from_slice(&wanted[..piece.len()]);
            offset += piece.len() as u64;
            out = rest;
        }
        Ok(())
    }
}

unsafe extern "C" fn read(
    this: *mut c_void,
    offset: u64,
    buffer: *mut u8,
    length: usize,
) -> Status {
    guard(|| (*this.cast::<Decoder>()).read(offset, slice::from_raw_parts_mut(buffer, length)))
}

unsafe extern "C" fn release_decoder(this: *mut c_void) {
    drop(Box::from_raw(this.cast::<Decoder>()));
}

unsafe extern "C" fn open(
    _: Unused,
    stored: *const abi::Reader,
    stored_length: u64,
    length: u64,
    out: *mut *const abi::Reader,
) -> Status {
    guard(|| {
        let stored = &*stored;
        let starts = read_starts(stored, stored_length, length)?;
        let slots = abi::Reader {
            size: size_of::<abi::Reader>(),
            this: ptr::null_mut(),
            read,
            release: Some(release_decoder),
            granule: FRAME,
        };
        let decoder = Box::into_raw(Box::new(Decoder {
            slots,
            stored,
            starts,
            length,
        }));
        (*decoder).slots.this = decoder.cast();
        *out = &(*decoder).slots;
        Ok(())
    })
}

// What the plugin offers.

static ENCODING: abi::Encoding = abi::Encoding {
    size: size_of::<abi::Encoding>(),
    this: ptr::null(),
    id: ptr::null(),
    descriptor: DESCRIPTOR.as_ptr(),
    options: ptr::null(),
    begin,
    open,
};

static ENCODINGS: [Option<&abi::Encoding>; 2] = [Some(&ENCODING), None];

static PLUGIN: abi::Plugin = abi::Plugin {
    size: size_of::<abi::Plugin>(),
    abi_major: abi::ABI_MAJOR,
    name: c"runs".as_ptr(),
    version: c"1.0".as_ptr(),
    required_features: ptr::null(),
    providers: ptr::null(),
    sinks: ptr::null(),
    layouts: ptr::null(),
    types: ptr::null(),
    encodings: ENCODINGS.as_ptr(),
};

#[no_mangle]
extern "C" fn zt_plugin_entry(services: *const abi::Host) -> *const abi::Plugin {
    HOST.store(services.cast_mut(), Ordering::Release);
    &PLUGIN
}
