;; Copies 64 MiB again and again.
(module
  (memory (export "memory") 2048)
  (func (export "handle") (param $size i32) (result i32)
    (loop $forever
      (memory.copy (i32.const 0) (i32.const 0x4000000) (i32.const 0x4000000))
      (br $forever))
    (i32.const 0)))
