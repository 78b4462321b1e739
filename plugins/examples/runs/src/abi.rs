//! The part of zt/abi/*.h that an encoding needs. A struct may stop short of its last fields: the
//! host goes by `size`, and takes the rest as absent.

use std::ffi::{c_char, c_void};

pub const ABI_MAJOR: u32 = 1;
pub const ERROR_MALFORMED: u32 = 1;
pub const ERROR_PLUGIN: u32 = 9;
pub const KIND_BYTES: u32 = 15;

/// A `zt_error*`; null is success.
pub type Status = *mut c_void;
/// A pointer that this plugin never follows.
pub type Unused = *const c_void;

#[repr(C)]
pub struct Str {
    pub data: *const u8,
    pub size: usize,
}

#[repr(C)]
pub struct ErrorInfo {
    pub size: usize,
    pub kind: u32,
    pub cause: Str,
}

#[repr(C)]
pub struct ErrorApi {
    pub size: usize,
    pub make: unsafe extern "C" fn(*const ErrorInfo) -> Status,
}

#[repr(C)]
pub struct ValueView {
    pub size: usize,
    pub kind: u32,
    pub negative: bool,
    pub bits: u64,
    pub bytes: Str,
}

#[repr(C)]
pub struct ValueApi {
    pub size: usize,
    pub make: unsafe extern "C" fn(*const ValueView, *mut *mut c_void) -> Status,
}

#[repr(C)]
pub struct Host {
    pub size: usize,
    pub abi_major: u32,
    pub error: *const ErrorApi,
    pub value: *const ValueApi,
}

#[repr(C)]
pub struct Reader {
    pub size: usize,
    pub this: *mut c_void,
    pub read: unsafe extern "C" fn(*mut c_void, u64, *mut u8, usize) -> Status,
    pub release: Option<unsafe extern "C" fn(*mut c_void)>,
    pub granule: u64,
}

#[repr(C)]
pub struct Encoder {
    pub size: usize,
    pub this: *mut c_void,
    pub frame_length: u64,
    pub max_encoded_length: u64,
    pub encode: unsafe extern "C" fn(*mut c_void, u64, Str, *mut u8, *mut usize) -> Status,
    pub finish: unsafe extern "C" fn(*mut c_void, *const u64, usize, *mut *mut c_void) -> Status,
    pub release: unsafe extern "C" fn(*mut c_void),
}

#[repr(C)]
pub struct Encoding {
    pub size: usize,
    pub this: Unused,
    pub id: *const c_char,
    pub descriptor: *const c_char,
    pub options: Unused,
    pub begin: unsafe extern "C" fn(Unused, Unused, Unused, *mut *const Encoder) -> Status,
    pub open: unsafe extern "C" fn(Unused, *const Reader, u64, u64, *mut *const Reader) -> Status,
}

#[repr(C)]
pub struct Plugin {
    pub size: usize,
    pub abi_major: u32,
    pub name: *const c_char,
    pub version: *const c_char,
    pub required_features: Unused,
    pub providers: Unused,
    pub sinks: Unused,
    pub layouts: Unused,
    pub types: Unused,
    pub encodings: *const Option<&'static Encoding>,
}

// These three are constants, so threads may share them.
unsafe impl Sync for Encoder {}
unsafe impl Sync for Encoding {}
unsafe impl Sync for Plugin {}
