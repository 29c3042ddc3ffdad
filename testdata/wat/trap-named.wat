;; wat2wasm --debug-names
;; Traps in a function that has a name.
(module
  (memory (export "memory") 1)
  (func $charge_card (unreachable))
  (func (export "handle") (param $size i32) (result i32)
    (call $charge_card)
    (i32.const 0)))
