;; Never returns.
(module
  (memory (export "memory") 1)
  (func (export "handle") (param i32) (result i32)
    (loop $forever (br $forever))
    (i32.const 0)))
