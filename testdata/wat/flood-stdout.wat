;; Writes 16 MiB of short lines to stdout again and again.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 257)
  (func (export "handle") (param $size i32) (result i32)
    (local $at i32)
    (loop $lines
      (i64.store offset=16 (local.get $at) (i64.const 0x0a78_0a78_0a78_0a78))
      (local.set $at (i32.add (local.get $at) (i32.const 8)))
      (br_if $lines (i32.lt_u (local.get $at) (i32.const 0x1000000))))
    (i32.store (i32.const 0) (i32.const 16))
    (i32.store (i32.const 4) (i32.const 0x1000000))
    (loop $forever
      (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
      (br $forever))
    (i32.const 0)))
