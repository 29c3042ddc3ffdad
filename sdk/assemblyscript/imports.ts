// The host's functions. A module imports only those that its handler can reach.

// @ts-ignore: decorator
@external("rita_v1", "read")
export declare function read(ptr: usize, capacity: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "ready")
export declare function ready(handlers: i32): void;

// @ts-ignore: decorator
@external("rita_v1", "ready_batch")
export declare function readyBatch(): void;

// @ts-ignore: decorator
@external("rita_v1", "fail")
export declare function fail(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "log")
export declare function log(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "explain")
export declare function explain(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "config")
export declare function config(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "secret")
export declare function secret(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "http")
export declare function http(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "state_get")
export declare function stateGet(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "state_put")
export declare function statePut(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "state_delete")
export declare function stateDelete(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "emit")
export declare function emit(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "timer_set")
export declare function timerSet(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "timer_cancel")
export declare function timerCancel(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "history")
export declare function history(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "publish")
export declare function publish(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("rita_v1", "call")
export declare function call(ptr: usize, size: i32): i32;

// @ts-ignore: decorator
@external("wasi_snapshot_preview1", "clock_time_get")
export declare function clockTimeGet(clock: i32, precision: i64, out: usize): i32;

// @ts-ignore: decorator
@external("wasi_snapshot_preview1", "random_get")
export declare function randomGet(ptr: usize, size: i32): i32;
