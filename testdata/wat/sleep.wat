;; Logs "asleep" and sleeps for an hour.
(module
  (import "rita_v1" "log" (func $log (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 256) "\02\06\00\00\00asleep")
  (func (export "handle") (param $size i32) (result i32)
    (drop (call $log (i32.const 256) (i32.const 11)))
    ;; The timeout of a clock subscription at address 0, in nanoseconds.
    (i64.store (i32.const 24) (i64.const 3_600_000_000_000))
    (drop (call $poll_oneoff (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))
    (i32.const 0)))
