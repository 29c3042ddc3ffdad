package meter

import "github.com/rita-host/rita-host/internal/wasmbin"

func (m *module) readType(r *wasmbin.Reader) {
	m.Types = append(m.Types, r.Signature())
}

func (m *module) readImport(r *wasmbin.Reader) {
	from, name := r.Name(), r.Name()
	if from == TickModule {
		r.Failf("module imports %q from %s, which is reserved for the host: remove that import", name, TickModule)
	}
	switch kind := r.Byte(); kind {
	case wasmbin.KindFunction:
		m.readFunction(r)
	case wasmbin.KindTable:
		m.readTable(r)
	case wasmbin.KindMemory:
		m.readMemory(r)
	case wasmbin.KindGlobal:
		m.readGlobalType(r)
	default:
		r.UnknownKind(kind)
	}
}

func (m *module) readFunction(r *wasmbin.Reader) {
	if t := r.Index(m.TypeCount(), "type"); r.Err == nil {
		m.Functions = append(m.Functions, t)
	}
}

func (m *module) readMemory(r *wasmbin.Reader) {
	if m.Memories++; m.Memories > 1 {
		r.Unsupported(wasmbin.FeatureMultiMemory)
	}
	r.Limits()
}

func (m *module) readTable(r *wasmbin.Reader) wasmbin.TableType {
	t := r.TableType()
	m.Tables++
	m.tableEntries += uint64(t.Initial)
	r.Within(uint64(m.Tables), maxTables, "tables")
	r.Within(m.tableEntries, maxTableEntries, "table entries")
	return t
}

// rewriteTables returns each table a maximum: its initial size and an equal
// share of the entries that are left, unless its own is lower.
func (m *module) rewriteTables(r *wasmbin.Reader) {
	tables := make([]wasmbin.TableType, r.Count(maxTables, "tables"))
	for i := range tables {
		tables[i] = m.readTable(r)
	}
	if r.Err != nil {
		return
	}
	for _, t := range tables {
		share := (maxTableEntries - uint32(m.tableEntries)) / uint32(len(tables))
		m.vectors[wasmbin.SectionTable].Add(wasmbin.Buffer{t.Element, wasmbin.LimitsHaveMax}.U32(t.Initial).U32(min(t.Maximum, t.Initial+share)))
	}
}

func (m *module) readGlobalType(r *wasmbin.Reader) {
	if r.GlobalType() {
		m.mutableGlobals++
	}
	m.Globals++
}

func (m *module) rewriteGlobal(r *wasmbin.Reader) wasmbin.Buffer {
	start := r.Pos
	m.readGlobalType(r)
	return m.rewriteConstant(r, wasmbin.Buffer{}.Raw(r.Since(start)...))
}

func (m *module) rewriteExport(r *wasmbin.Reader) wasmbin.Buffer {
	name, kind := r.Name(), r.Byte()
	var index uint32
	switch kind {
	case wasmbin.KindFunction:
		index = m.declareFunction(r)
	case wasmbin.KindTable:
		index = r.Index(m.Tables, "table")
	case wasmbin.KindMemory:
		index = r.Index(m.Memories, "memory")
	case wasmbin.KindGlobal:
		index = r.Index(m.Globals, "global")
	default:
		r.UnknownKind(kind)
	}
	return wasmbin.Buffer{}.Name(name).Raw(kind).U32(index)
}

// declareFunction reads a function index outside the code, which lets the code
// take a reference to that function, and returns the new index.
func (m *module) declareFunction(r *wasmbin.Reader) uint32 {
	function := r.Index(m.FunctionCount(), "function")
	m.declared[function] = true
	return m.callee(function)
}
