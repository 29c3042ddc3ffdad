package meter

import "github.com/rita-host/rita-host/internal/wasmbin"

// jumpTable is a loop that starts by branching on a local:
//
//	loop  block ... block  local.get $pc  br_table ...
//
// Go's compiler makes every jump by setting $pc and going round such a loop,
// which would cost a charge each time. A jump forward can go straight to its
// block instead, and that needs none.
type jumpTable struct {
	local  uint32
	blocks uint32   // how many it opens
	labels []uint32 // of the br_table
	end    int      // offset of the byte after the br_table
}

// findJumpTable returns the jump table at the start of a loop, or nil if there is none.
func findJumpTable(d wasmbin.Decoder) *jumpTable {
	ahead := *d.Reader
	d.Reader = &ahead
	var found jumpTable
	var in wasmbin.Instruction
	for d.Next(&in); in.Op == wasmbin.OpBlock && in.Signature == (wasmbin.Signature{}); d.Next(&in) {
		found.blocks++
	}
	if in.Op != wasmbin.OpLocalGet {
		return nil
	}
	found.local = in.Operand
	if d.Next(&in); in.Op != wasmbin.OpBrTable || d.Err != nil {
		return nil
	}
	found.labels, found.end = in.Labels, d.Pos
	return &found
}

// shortcut returns a label that has the same effect as br to label, but skips the jump
// table, if there is one; otherwise it returns label.
func (f *function) shortcut(label uint32) uint32 {
	loop := len(f.frames) - 1 - int(label)
	d := f.frames[loop].jumpTable
	constant, store := f.previous[0], f.previous[1]
	if d == nil || constant.op != wasmbin.OpI32Const || store.op != wasmbin.OpLocalSet || store.operand != d.local {
		return label
	}
	chosen := d.labels[min(constant.operand, uint32(len(d.labels)-1))]
	if chosen >= d.blocks {
		return label
	}
	target := loop + int(d.blocks-chosen)
	if target >= len(f.frames) || f.frames[target].start >= d.end {
		return label // that block has ended, so this is a jump back
	}
	return uint32(len(f.frames) - 1 - target)
}
