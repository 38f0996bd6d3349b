//! Every read and write of the caller's memory. Each pointer must be NULL or valid for the size that comes with it.

use std::ffi::{CStr, c_char};

use crate::status::Failure;
use crate::status::TickmeshStatus::{InvalidArgument, InvalidUtf8, NullPointer, ShortBuffer};

/// No struct will grow to this, so a greater size is the caller's mistake.
const MAX_STRUCT_BYTES: usize = 4_096;

/// A struct that later releases may lengthen.
///
/// # Safety
/// It is `repr(C)` with no padding, and may be all zeros. One that is read from the caller may be any bytes.
pub(crate) unsafe trait Growable: Copy {
    /// Its size in the first release. This stays when fields are added.
    const FIRST_BYTES: usize;
}

pub(crate) fn null(name: &str) -> Failure {
    NullPointer.because(format_args!("{name} is NULL"))
}

fn check_size<T: Growable>(size: usize, name: &str) -> Result<(), Failure> {
    const { assert!(T::FIRST_BYTES <= size_of::<T>()) };
    let status = if size < T::FIRST_BYTES { ShortBuffer } else { InvalidArgument };
    if (T::FIRST_BYTES..=MAX_STRUCT_BYTES).contains(&size) {
        return Ok(());
    }
    Err(status.because(format_args!("the size of {name} is {size}; pass its sizeof, which is {}", size_of::<T>())))
}

/// Reads a struct of any release. Fields that the caller lacks are zero.
pub(crate) unsafe fn read_struct<T: Growable>(from: *const T, size: usize, name: &str) -> Result<T, Failure> {
    if from.is_null() {
        return Err(null(name));
    }
    check_size::<T>(size, name)?;
    let (known, unknown) = unsafe { read_bytes(from.cast(), size, name) }?.split_at(size.min(size_of::<T>()));
    if unknown.iter().any(|&byte| byte != 0) {
        return Err(InvalidArgument.because(format_args!("{name} sets a field that is newer than this library")));
    }
    let mut value: T = unsafe { std::mem::zeroed() };
    unsafe { known.as_ptr().copy_to_nonoverlapping((&raw mut value).cast(), known.len()) };
    Ok(value)
}

/// Writes a struct of any release. Fields that this library lacks are zero. `make` runs only if there is room.
pub(crate) unsafe fn write_struct<T: Growable>(
    to: *mut T,
    size: usize,
    name: &str,
    make: impl FnOnce() -> Result<T, Failure>,
) -> Result<(), Failure> {
    if to.is_null() {
        return Err(null(name));
    }
    check_size::<T>(size, name)?;
    let (value, to, known) = (make()?, to.cast::<u8>(), size.min(size_of::<T>()));
    unsafe {
        to.copy_from_nonoverlapping((&raw const value).cast(), known);
        to.add(known).write_bytes(0, size - known);
    }
    Ok(())
}

/// Fills an array of structs of any release as far as it goes, and sets `*count` to how many there are in all.
pub(crate) unsafe fn write_list<T: Growable>(
    to: *mut T,
    size: usize,
    capacity: usize,
    count: *mut usize,
    name: &str,
    items: impl Iterator<Item = T>,
) -> Result<(), Failure> {
    unsafe { write(count, "count", 0) }?;
    check_size::<T>(size, "an element")?;
    if to.is_null() && capacity > 0 {
        return Err(null(name));
    }
    let mut found = 0;
    for item in items {
        if found < capacity {
            unsafe { write_struct(to.byte_add(found * size), size, name, || Ok(item)) }?;
        }
        found += 1;
    }
    unsafe { write(count, "count", found) }?;
    if found > capacity {
        return Err(ShortBuffer.because(format_args!("the array holds {capacity} {name} of {found}")));
    }
    Ok(())
}

pub(crate) unsafe fn write<T>(to: *mut T, name: &str, value: T) -> Result<(), Failure> {
    if to.is_null() {
        return Err(null(name));
    }
    unsafe { to.write_unaligned(value) };
    Ok(())
}

pub(crate) unsafe fn read_bytes<'a>(from: *const u8, length: usize, name: &str) -> Result<&'a [u8], Failure> {
    match length {
        0 => Ok(&[]),
        _ if from.is_null() => Err(null(name)),
        _ if isize::try_from(length).is_err() => {
            Err(InvalidArgument.because(format_args!("the length of {name} is negative")))
        }
        _ => Ok(unsafe { std::slice::from_raw_parts(from, length) }),
    }
}

pub(crate) fn utf8<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str, Failure> {
    str::from_utf8(bytes).map_err(|error| InvalidUtf8.because(format_args!("{name} is not UTF-8: {error}")))
}

pub(crate) unsafe fn read_string<'a>(from: *const c_char, name: &str) -> Result<&'a str, Failure> {
    if from.is_null() { Err(null(name)) } else { utf8(unsafe { CStr::from_ptr(from) }.to_bytes(), name) }
}

/// Copies text and a NUL, whole or not at all. `length`, unless it is NULL, is set either way.
pub(crate) unsafe fn write_string(
    text: &str,
    buffer: *mut c_char,
    capacity: usize,
    length: *mut usize,
) -> Result<(), Failure> {
    if !length.is_null() {
        unsafe { length.write_unaligned(text.len()) };
    }
    if buffer.is_null() && capacity > 0 {
        return Err(null("buffer"));
    } else if capacity <= text.len() {
        let needed = text.len() + 1;
        return Err(ShortBuffer.because(format_args!("the buffer holds {capacity} bytes, and {needed} are needed")));
    }
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr().cast(), text.len());
        buffer.add(text.len()).write(0);
    }
    Ok(())
}
