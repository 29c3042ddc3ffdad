package wasmbin

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// Instruction is one decoded instruction.
type Instruction struct {
	Op        byte
	Suffix    uint32    // the opcode after a prefix
	Operand   uint32    // the index, label or i32 constant
	Signature Signature // of a block or a call
	Labels    []uint32  // of br_table, with the default last
	Slow      bool      // may miss the cache, or takes many cycles
	Raw       []byte
}

// IsMisc reports whether the instruction is op after [OpPrefixMisc].
func (in *Instruction) IsMisc(op uint32) bool { return in.Op == OpPrefixMisc && in.Suffix == op }

// Spaces holds a module's index spaces.
type Spaces struct {
	Types                     []Signature
	Functions                 []uint32 // the type of each, imports first
	Globals, Tables, Memories uint32
}

// TypeCount returns the number of types.
func (s *Spaces) TypeCount() uint32 { return uint32(len(s.Types)) }

// FunctionCount returns the number of functions, with the imported ones.
func (s *Spaces) FunctionCount() uint32 { return uint32(len(s.Functions)) }

// Decoder reads the instructions of one function.
type Decoder struct {
	*Reader
	Spaces *Spaces
	Locals uint32
}

// Next reads an instruction into in, and checks its indexes, except those of labels and
// segments and the tables of bulk instructions.
func (d *Decoder) Next(in *Instruction) {
	start := d.Pos
	*in = Instruction{Op: d.Byte()}
	switch op := in.Op; op {
	case OpUnreachable, OpNop, OpElse, OpEnd, OpReturn, OpDrop, OpSelect, OpRefIsNull:
	case OpBlock, OpLoop, OpIf:
		in.Signature = d.blockType()
	case OpBr, OpBrIf:
		in.Operand = d.U32()
	case OpBrTable:
		in.Labels = make([]uint32, d.Count(MaxFunctionSize, "targets in a br_table")+1)
		for i := range in.Labels {
			in.Labels[i] = d.U32()
		}
	case OpRefFunc:
		in.Operand = d.Index(d.Spaces.FunctionCount(), "function")
	case OpCall:
		if in.Operand = d.Index(d.Spaces.FunctionCount(), "function"); d.Err == nil {
			in.Signature = d.Spaces.Types[d.Spaces.Functions[in.Operand]]
		}
	case OpCallIndirect:
		in.Signature = d.typeUse()
		d.Index(d.Spaces.Tables, "table")
	case OpSelectTyped:
		if d.Byte() != 1 {
			d.Malformed("select does not have one type")
		}
		d.ValueType()
	case OpLocalGet, OpLocalSet, OpLocalTee:
		in.Operand = d.Index(d.Locals, "local")
	case OpGlobalGet, OpGlobalSet:
		in.Operand = d.Index(d.Spaces.Globals, "global")
	case OpTableGet, OpTableSet:
		d.Index(d.Spaces.Tables, "table")
		in.Slow = true
	case OpMemorySize, OpMemoryGrow:
		d.memoryIndex()
	case OpI32Const:
		in.Operand = uint32(d.I32())
	case OpI64Const:
		d.LEB(binary.MaxVarintLen64)
	case OpF32Const:
		d.Bytes(4)
	case OpF64Const:
		d.Bytes(8)
	case OpRefNull:
		d.HeapType()
	case OpPrefixMisc:
		d.miscOperands(in)
	case OpPrefixVector:
		in.Suffix, in.Slow = d.vectorOperands(), true
	default:
		d.otherOperands(in)
	}
	in.Raw = d.Since(start)
}

func (d *Decoder) otherOperands(in *Instruction) {
	switch op := in.Op; {
	case op >= OpFirstLoad && op <= OpLastStore:
		d.memoryArgument()
		in.Slow = true
	case isSlowNumeric(op):
		in.Slow = true
	case op >= OpFirstNumeric && op <= OpLastNumeric:
	case laterOpcodes[op] != "":
		d.Unsupported(laterOpcodes[op])
	default:
		d.unknownInstruction(fmt.Sprintf("%#02x", op))
	}
}

func (d *Decoder) unknownInstruction(opcode string) {
	d.Failf("instruction %s is not in Wasm 2.0: build the module with later features off", opcode)
}

func (d *Decoder) typeUse() Signature {
	index := d.Index(d.Spaces.TypeCount(), "type")
	if d.Err != nil {
		return Signature{}
	}
	return d.Spaces.Types[index]
}

func (d *Decoder) blockType() Signature {
	switch first := d.peek(); {
	case first == TypeEmpty:
		d.Byte()
		return Signature{}
	case IsShortNegative(first):
		d.ValueType()
		return Signature{Results: 1}
	}
	sig := d.typeUse()
	if d.Err == nil && IsShortNegative(d.Data[d.Pos-1]) {
		d.Malformed("block has a negative type index")
	}
	return sig
}

func (d *Decoder) memoryIndex() {
	if d.Byte() != 0 {
		d.Unsupported(FeatureMultiMemory)
	}
	d.InRange(0, d.Spaces.Memories, "memory")
}

func (d *Decoder) memoryArgument() {
	const namesMemory = 1 << 6
	if alignment := d.U32(); alignment&namesMemory != 0 {
		d.Unsupported(FeatureMultiMemory)
	}
	d.U32() // offset
}

func (d *Decoder) miscOperands(in *Instruction) {
	in.Suffix, in.Slow = d.U32(), true
	switch op := in.Suffix; op {
	case MiscMemoryInit:
		in.Operand = d.Index(MaxSegments, "data")
		d.memoryIndex()
	case MiscMemoryCopy:
		d.memoryIndex()
		d.memoryIndex()
	case MiscMemoryFill:
		d.memoryIndex()
	case MiscDataDrop, MiscElemDrop, MiscTableGrow, MiscTableSize, MiscTableFill:
		d.U32()
	case MiscTableInit, MiscTableCopy:
		d.U32()
		d.U32()
	default:
		if op >= MiscFirstWide && op <= MiscLastWide {
			d.Unsupported(FeatureWideMath)
		} else if op > MiscLastTruncate {
			d.unknownInstruction(fmt.Sprintf("0xfc %#02x", op))
		}
	}
}

// vectorOperands reads the rest of a SIMD instruction and returns its opcode.
func (d *Decoder) vectorOperands() uint32 {
	start := d.Pos
	op := d.U32()
	switch {
	case d.Pos-start > 1 && d.Data[d.Pos-1] == 0:
		// wazero takes the first byte for the opcode, so it would see other
		// instructions here than the ones that were metered.
		d.Failf("SIMD opcode %#02x is padded, which wazero misreads: encode it in the fewest bytes", op)
	case op <= VectorStore, op == VectorLoad32Zero, op == VectorLoad64Zero:
		d.memoryArgument()
	case op == VectorConst, op == VectorShuffle:
		d.Bytes(16)
	case op >= VectorFirstLane && op <= VectorLastLane:
		d.Byte()
	case op >= VectorFirstMemoryLane && op <= VectorLastMemoryLane:
		d.memoryArgument()
		d.Byte()
	case op >= VectorFirstRelaxed && op <= VectorLastRelaxed:
		d.Unsupported(FeatureRelaxedSIMD)
	case op > VectorLastRelaxed, slices.Contains(vectorGaps, op):
		d.unknownInstruction(fmt.Sprintf("0xfd %#02x", op))
	}
	return op
}
