;; The empty guest for Extism, whose exports take no argument.
(module
  (memory (export "memory") 1)
  (func (export "empty") (result i32)
    (i32.const 0)))
