;; Has a handle of the wrong type.
(module
  (memory (export "memory") 1)
  (func (export "handle") (param i32 i64)))
