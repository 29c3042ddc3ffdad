;; Terms, with the event's data as the reason.
(module
  (import "rita_v1" "read" (func $read (param i32 i32) (result i32)))
  (import "rita_v1" "explain" (func $explain (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "handle") (param $size i32) (result i32)
    (local $field i32)
    (drop (call $read (i32.const 0) (local.get $size)))
    (loop $seek_data
      (if (i32.ne (i32.load8_u (local.get $field)) (i32.const 9))
        (then
          (local.set $field
            (i32.add (i32.add (local.get $field) (i32.const 5)) (i32.load offset=1 (local.get $field))))
          (br $seek_data))))
    ;; With the tag of a reason, the field is a request.
    (i32.store8 (local.get $field) (i32.const 1))
    (drop (call $explain (local.get $field) (i32.add (i32.load offset=1 (local.get $field)) (i32.const 5))))
    (i32.const 2)))
