;; Passes WASI millions of buffers, subscriptions and path bytes, again and again.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_create_directory" (func $mkdir (param i32 i32 i32) (result i32)))
  (memory (export "memory") 2048)
  (func (export "handle") (param $size i32) (result i32)
    (loop $forever
      (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 0x1000000) (i32.const 0)))
      (drop (call $poll_oneoff (i32.const 0) (i32.const 0) (i32.const 0x200000) (i32.const 0)))
      (drop (call $mkdir (i32.const 3) (i32.const 0) (i32.const 0x8000000)))
      (br $forever))
    (i32.const 0)))
