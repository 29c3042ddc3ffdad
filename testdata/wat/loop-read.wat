;; Reads the event again and again.
(module
  (import "rita_v1" "read" (func $read (param i32 i32) (result i32)))
  (memory (export "memory") 32)
  (func (export "handle") (param $size i32) (result i32)
    (loop $forever
      (drop (call $read (i32.const 0) (i32.const 0x200000)))
      (br $forever))
    (i32.const 0)))
