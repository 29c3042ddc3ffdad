;; Fills 128 MiB again and again.
(module
  (memory (export "memory") 2048)
  (func (export "handle") (param $size i32) (result i32)
    (loop $forever
      (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x8000000))
      (br $forever))
    (i32.const 0)))
