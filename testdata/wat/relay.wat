;; Calls one import and Acks. The event's data is a byte that picks the import,
;; and then the request. The result is left at address 0, the length of the
;; pending buffer at 4, and that buffer from 8 on.
(module
  (type $import (func (param i32 i32) (result i32)))
  (import "rita_v1" "read" (func $read (type $import)))
  (import "rita_v1" "http" (func $http (type $import)))
  (import "rita_v1" "config" (func $config (type $import)))
  (import "rita_v1" "secret" (func $secret (type $import)))
  (import "rita_v1" "state_get" (func $state_get (type $import)))
  (import "rita_v1" "state_put" (func $state_put (type $import)))
  (import "rita_v1" "state_delete" (func $state_delete (type $import)))
  (import "rita_v1" "emit" (func $emit (type $import)))
  (import "rita_v1" "timer_set" (func $timer_set (type $import)))
  (import "rita_v1" "timer_cancel" (func $timer_cancel (type $import)))
  (import "rita_v1" "history" (func $history (type $import)))
  (import "rita_v1" "publish" (func $publish (type $import)))
  (import "rita_v1" "call" (func $call (type $import)))
  (memory (export "memory") 32)
  (table funcref (elem $http $config $secret $state_get $state_put $state_delete $emit
    $timer_set $timer_cancel $history $publish $call))
  (func (export "handle") (param $size i32) (result i32)
    (local $field i32)
    (drop (call $read (i32.const 0) (local.get $size)))
    (loop $seek_data
      (if (i32.ne (i32.load8_u (local.get $field)) (i32.const 9))
        (then
          (local.set $field
            (i32.add (i32.add (local.get $field) (i32.const 5)) (i32.load offset=1 (local.get $field))))
          (br $seek_data))))
    (i32.store (i32.const 0)
      (call_indirect (type $import)
        (i32.add (local.get $field) (i32.const 6))
        (i32.sub (i32.load offset=1 (local.get $field)) (i32.const 1))
        (i32.load8_u offset=5 (local.get $field))))
    ;; What the host keeps of the request must be a copy.
    (memory.fill (i32.const 4) (i32.const 0) (local.get $size))
    (i32.store (i32.const 4) (call $read (i32.const 8) (i32.const 2_000_000)))
    (i32.const 0)))
