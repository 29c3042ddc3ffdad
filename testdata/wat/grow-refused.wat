;; Asks for 1 GiB more, and Acks if it is refused.
(module
  (memory (export "memory") 1)
  (func (export "handle") (param $size i32) (result i32)
    (i32.ne (memory.grow (i32.const 16384)) (i32.const -1))))
