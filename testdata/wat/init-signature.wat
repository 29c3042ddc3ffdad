;; Has an _initialize that takes an argument.
(module
  (memory (export "memory") 1)
  (func (export "_initialize") (param i32))
  (func (export "handle") (param $size i32) (result i32)
    (i32.const 0)))
