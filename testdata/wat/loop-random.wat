;; Asks for 128 MiB of randomness again and again.
(module
  (import "wasi_snapshot_preview1" "random_get" (func $random_get (param i32 i32) (result i32)))
  (memory (export "memory") 2048)
  (func (export "handle") (param $size i32) (result i32)
    (loop $forever
      (drop (call $random_get (i32.const 0) (i32.const 0x8000000)))
      (br $forever))
    (i32.const 0)))
