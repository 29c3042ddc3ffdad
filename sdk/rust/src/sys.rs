//! The interface to the host: the exports, every import and all `unsafe` code.

use crate::{Error, Result};

/// Routes events to handlers by their type. Use it once in a crate.
///
/// The arms are those of a `match` on [`Event::kind`](crate::Event::kind), and each names a
/// `fn(&Event) -> Result`. Without a `_` arm, an event that no handler takes is Termed.
///
/// ```
/// # fn charge(_: &rita_sdk::Event) -> rita_sdk::Result { Ok(()) }
/// # use {charge as refund, charge as audit};
/// rita_sdk::handlers! {
///     "order-placed" => charge,
///     "order-cancelled" | "order-returned" => refund,
///     _ => audit,
/// }
/// ```
///
/// A type has one handler:
///
/// ```compile_fail
/// # fn charge(_: &rita_sdk::Event) -> rita_sdk::Result { Ok(()) }
/// rita_sdk::handlers! { "order-placed" => charge, "order-placed" => charge }
/// ```
///
/// A name must be that of a constant, as `match` would let any other take every event:
///
/// ```compile_fail
/// # fn charge(_: &rita_sdk::Event) -> rita_sdk::Result { Ok(()) }
/// rita_sdk::handlers! { ORDER_PLACED => charge }
/// ```
#[macro_export]
macro_rules! handlers {
    ($($kind:pat => $handler:expr),+ $(,)?) => {
        const _: () = {
            // A name that is no constant binds a variable, which these arms leave unused.
            #[deny(unused_variables)]
            #[allow(unreachable_patterns)]
            const _: fn(&str) = |kind| match kind {
                $($kind => (),)+
                _ => (),
            };

            #[unsafe(export_name = "handle")]
            extern "C" fn __rita_handle(event_len: usize) -> i32 {
                $crate::__private::serve(event_len, |ev| {
                    #[deny(unreachable_patterns)]
                    let handler: fn(&$crate::Event) -> $crate::Result = match ev.kind {
                        $($kind => $handler,)+
                        #[allow(unreachable_patterns)]
                        _ => $crate::__private::unrouted,
                    };
                    handler(ev)
                })
            }
        };
    };
}

/// Names the `fn(&Batch) -> Result` for a reactor that has the `batch` setting. Use it once in a
/// crate, with or without [`handlers!`].
///
/// The result settles every event that was not passed to [`Batch::fail`](crate::Batch::fail).
///
/// ```
/// use rita_sdk::{Batch, Result};
///
/// rita_sdk::batch_handler!(validate);
///
/// fn validate(batch: &Batch) -> Result {
///     for (i, ev) in batch.events.iter().enumerate() {
///         if let Err(error) = ev.json() {
///             batch.fail(i, error);
///         }
///     }
///     Ok(())
/// }
/// ```
#[macro_export]
macro_rules! batch_handler {
    ($handler:expr $(,)?) => {
        const _: () = {
            #[unsafe(export_name = "handle_batch")]
            extern "C" fn __rita_handle_batch(batch_len: usize) -> i32 {
                $crate::__private::serve_batch(batch_len, $handler)
            }
        };
    };
}

/// Declares imports. Other targets have none to link to, and get functions that panic.
macro_rules! imports {
    ($module:literal: $(fn $name:ident($($arg:ident: $kind:ty),*) -> $result:ty;)+) => {
        #[cfg(target_arch = "wasm32")]
        #[link(wasm_import_module = $module)]
        unsafe extern "C" {
            $(pub fn $name($($arg: $kind),*) -> $result;)+
        }
        $(
            #[cfg(not(target_arch = "wasm32"))]
            pub unsafe fn $name($(_: $kind),*) -> $result {
                panic!("{} needs the host; run this with rita-host test", stringify!($name))
            }
        )+
    };
}

mod raw {
    imports! { "rita_v1":
        fn read(ptr: *mut u8, cap: usize) -> usize;
        fn log(ptr: *const u8, len: usize) -> i32;
        fn explain(ptr: *const u8, len: usize) -> i32;
        fn fail(ptr: *const u8, len: usize) -> i32;
        fn config(ptr: *const u8, len: usize) -> i32;
        fn secret(ptr: *const u8, len: usize) -> i32;
        fn http(ptr: *const u8, len: usize) -> i32;
        fn state_get(ptr: *const u8, len: usize) -> i32;
        fn state_put(ptr: *const u8, len: usize) -> i32;
        fn state_delete(ptr: *const u8, len: usize) -> i32;
        fn emit(ptr: *const u8, len: usize) -> i32;
        fn timer_set(ptr: *const u8, len: usize) -> i32;
        fn timer_cancel(ptr: *const u8, len: usize) -> i32;
        fn history(ptr: *const u8, len: usize) -> i32;
        fn publish(ptr: *const u8, len: usize) -> i32;
        fn call(ptr: *const u8, len: usize) -> i32;
    }
    imports! { "wasi_snapshot_preview1":
        fn clock_time_get(clock: u32, precision: u64, nanos: *mut u64) -> i32;
        fn random_get(ptr: *mut u8, len: usize) -> i32;
        fn poll_oneoff(wanted: *const [u64; 6], got: *mut [u64; 4], n: usize, count: *mut u32) -> i32;
    }
}

/// Wraps each import that takes a frame in its own function, so that the linker drops the imports
/// that a handler cannot reach.
macro_rules! calls {
    ($($name:ident),+) => {$(
        pub(crate) fn $name(request: &[u8]) -> Result<Vec<u8>> {
            // SAFETY: the host only reads the slice, and only during the call.
            reply(unsafe { raw::$name(request.as_ptr(), request.len()) })
        }
    )+};
}

calls!(log, explain, fail, config, secret, http, emit);
calls!(state_get, state_put, state_delete);
calls!(timer_set, timer_cancel, history, publish, call);

fn reply(result: i32) -> Result<Vec<u8>> {
    let mut pending = Vec::new();
    if let Ok(len) = usize::try_from(result) {
        read_pending(&mut pending, len);
        return Ok(pending);
    }
    // SAFETY: with no capacity the host writes nothing.
    read_pending(&mut pending, unsafe { raw::read(std::ptr::null_mut(), 0) });
    Err(Error::from_host(result, &pending))
}

/// Replaces the contents of `buffer` with the host's pending buffer, which has `len` bytes.
pub(crate) fn read_pending(buffer: &mut Vec<u8>, len: usize) {
    buffer.clear();
    if len == 0 {
        return;
    }
    buffer.reserve_exact(len);
    // SAFETY: there is room for `len` bytes, and the host writes all it has if they fit.
    unsafe {
        let written = raw::read(buffer.as_mut_ptr(), len);
        assert!(written <= len, "the host's buffer is longer than it said");
        buffer.set_len(written);
    }
}

/// Fills `bytes` with the host's randomness, which is suitable for keys.
pub fn fill_random(bytes: &mut [u8]) {
    // SAFETY: the host writes within the slice.
    let errno = unsafe { raw::random_get(bytes.as_mut_ptr(), bytes.len()) };
    assert!(errno == 0, "random_get failed with WASI error {errno}");
}

/// Returns the nanoseconds since 1970.
pub(crate) fn wall_clock() -> u64 {
    const REALTIME: u32 = 0;
    let mut nanos = 0;
    // SAFETY: the host writes one u64.
    let errno = unsafe { raw::clock_time_get(REALTIME, 1, &mut nanos) };
    assert!(errno == 0, "clock_time_get failed with WASI error {errno}");
    nanos
}

pub(crate) fn sleep(nanos: u64) {
    const MONOTONIC: u64 = 1;
    // WASI's subscription: user data, the tag of a clock, its ID, timeout, precision, flags.
    let subscription = [0, 0, MONOTONIC, nanos, 0, 0];
    // SAFETY: the arrays have the size and alignment of one subscription and one event.
    let errno = unsafe { raw::poll_oneoff(&subscription, &mut [0; 4], 1, &mut 0) };
    assert!(errno == 0, "poll_oneoff failed with WASI error {errno}");
}
