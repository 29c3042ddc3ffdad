package meter

import "github.com/rita-host/rita-host/internal/wasmbin"

// additions is what the rewrite adds to a module. The tick's index follows the imported
// functions. Helpers and globals follow all of the module's own.
type additions struct {
	helpers       []helper
	helperIndexes map[helper]uint32
	references    []uint32 // the function that each global after the fuel refers to
	globalIndexes map[uint32]uint32
}

func newAdditions() additions {
	return additions{helperIndexes: map[helper]uint32{}, globalIndexes: map[uint32]uint32{}}
}

// helper identifies an added function.
type helper struct {
	name    string
	operand uint32 // the import or the data segment that it serves
}

const (
	helperRefill = "refill"
	helperImport = "import"
	helperTable  = "table"
	helperFill   = "memory.fill"
	helperCopy   = "memory.copy"
	helperInit   = "memory.init"
)

func (m *module) tick() uint32             { return m.importedFunctions }
func (m *module) fuel() uint32             { return m.Globals }
func (m *module) helperIndex(i int) uint32 { return m.FunctionCount() + 1 + uint32(i) }

// shifted returns the new index of one of the module's functions.
func (m *module) shifted(function uint32) uint32 {
	if function < m.importedFunctions {
		return function
	}
	return function + 1
}

// callee returns the index that replaces each use of a function. Nothing bounds the time
// that an import takes, so every call of one, direct or through a table, goes through a
// helper that ticks afterwards.
func (m *module) callee(function uint32) uint32 {
	if function < m.importedFunctions {
		return m.helper(helperImport, function)
	}
	return m.shifted(function)
}

// helper returns the index of an added function, adding it on first use.
func (m *module) helper(name string, operand uint32) uint32 {
	h := helper{name, operand}
	index, ok := m.added.helperIndexes[h]
	if !ok {
		index = m.helperIndex(len(m.added.helpers))
		m.added.helperIndexes[h] = index
		m.added.helpers = append(m.added.helpers, h)
	}
	return index
}

// reference returns a constant global that refers to a function. It replaces ref.func,
// which in wazero allocates on every execution and frees nothing until the instance is
// closed.
func (m *module) reference(function uint32) uint32 {
	index, ok := m.added.globalIndexes[function]
	if !ok {
		index = m.fuel() + 1 + uint32(len(m.added.references))
		m.added.globalIndexes[function] = index
		m.added.references = append(m.added.references, m.callee(function))
	}
	return index
}

// charge appends code that takes one from the fuel, and ticks if none is left.
func (m *module) charge(code wasmbin.Buffer) wasmbin.Buffer {
	return m.spend(code.GlobalGet(m.fuel()).I32Const(1))
}

// spend is like charge, with the fuel and the amount on the stack.
func (m *module) spend(code wasmbin.Buffer) wasmbin.Buffer {
	return code.Raw(wasmbin.OpI32Sub).GlobalSet(m.fuel()).
		GlobalGet(m.fuel()).I32Const(0).Raw(wasmbin.OpI32LtS).
		Raw(wasmbin.OpIf, wasmbin.TypeEmpty).Call(m.helper(helperRefill, 0)).Raw(wasmbin.OpEnd)
}

// appendAdditions completes the output's sections.
func (m *module) appendAdditions() {
	types := &m.vectors[wasmbin.SectionType]
	tickType := types.Add(wasmbin.Buffer{wasmbin.TypeFunc, 0, 0})
	tableType := types.Add(wasmbin.Buffer{wasmbin.TypeFunc, 1, wasmbin.TypeI32, 1, wasmbin.TypeI32})
	bulkType := types.Add(wasmbin.Buffer{wasmbin.TypeFunc, 3, wasmbin.TypeI32, wasmbin.TypeI32, wasmbin.TypeI32, 0})

	m.vectors[wasmbin.SectionImport].Add(wasmbin.Buffer{}.Name(TickModule).Name(TickName).Raw(wasmbin.KindFunction).U32(tickType))

	m.vectors[wasmbin.SectionGlobal].Add(wasmbin.Buffer{wasmbin.TypeI32, 1}.I32Const(fuelPerTick).Raw(wasmbin.OpEnd))
	for _, function := range m.added.references {
		m.vectors[wasmbin.SectionGlobal].Add(wasmbin.Buffer{wasmbin.TypeFuncref, 0, wasmbin.OpRefFunc}.U32(function).Raw(wasmbin.OpEnd))
	}

	// Writing a helper adds no other: they call only the refill, which rewriteCode has added.
	for _, h := range m.added.helpers {
		var code wasmbin.Buffer
		typeIndex := bulkType
		switch h.name {
		case helperRefill:
			typeIndex, code = tickType, wasmbin.Buffer{}.I32Const(fuelPerTick).GlobalSet(m.fuel()).Call(m.tick())
		case helperImport:
			typeIndex, code = m.Functions[h.operand], m.importCode(h.operand)
		case helperTable:
			typeIndex, code = tableType, m.tableCode()
		default:
			code = m.bulkCode(h)
		}
		const noLocals = 0
		m.vectors[wasmbin.SectionFunction].Add(wasmbin.Buffer{}.U32(typeIndex))
		m.vectors[wasmbin.SectionCode].Add(wasmbin.Buffer{}.Sized(wasmbin.Buffer{noLocals}.Raw(code...).Raw(wasmbin.OpEnd)))
	}
}

func (m *module) importCode(function uint32) wasmbin.Buffer {
	var code wasmbin.Buffer
	for param := range m.Types[m.Functions[function]].Params {
		code = code.Get(param)
	}
	return code.Call(function).Call(m.tick())
}
