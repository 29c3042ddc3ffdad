;; Is a WASI command.
(module
  (memory (export "memory") 1)
  (func (export "_start"))
  (func (export "handle") (param $size i32) (result i32)
    (i32.const 0)))
