;; Exports no memory.
(module
  (func (export "handle") (param i32) (result i32)
    (i32.const 0)))
