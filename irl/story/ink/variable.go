package ink

type temporary struct {
	name  int32
	value value
}

// slot finds a temporary of the frame at the given depth, or returns nil.
func (t *thread) slot(depth, name int32) *value {
	if int(depth) >= len(t.frames) {
		return nil
	}
	own := t.temporariesOf(int(depth))
	for i := range own {
		if own[i].name == name {
			return &own[i].value
		}
	}
	return nil
}

func (t *thread) temporariesOf(depth int) []temporary {
	if depth+1 < len(t.frames) {
		return t.locals[t.frames[depth].locals:t.frames[depth+1].locals]
	}
	return t.locals[t.frames[depth].locals:]
}

// reference points at the variable that an instruction names.
func (m *machine) reference(in *instruction) value {
	ref := value{kind: referenceKind, frame: none, number: float64(in.arg)}
	if in.flags&global != 0 {
		return ref
	}
	ref.frame = int32(len(m.frames) - 1)
	m.work += len(m.temporariesOf(int(ref.frame))) / 8
	if held := m.slot(ref.frame, in.arg); held != nil && held.kind == referenceKind {
		return *held
	}
	return ref
}

// variable finds where an instruction's variable is held, through a ref
// parameter if it is one. It returns nil for a temporary that is not declared yet.
func (m *machine) variable(in *instruction) *value {
	ref := m.reference(in)
	if ref.frame == none {
		return &m.variables[int(ref.number)]
	}
	return m.slot(ref.frame, int32(ref.number))
}

// get reads a variable. One that is not declared yet is 0.
func (m *machine) get(in *instruction) value {
	own := m.locals[m.top().locals:]
	for i := 0; i < min(len(own), 8) && in.flags&global == 0; i++ {
		if own[i].name == in.arg && own[i].value.kind != referenceKind {
			return own[i].value
		}
	}
	if held := m.variable(in); held != nil {
		return *held
	}
	return integer(0)
}

func (m *machine) set(in *instruction, v value) {
	if held := m.variable(in); held != nil {
		m.assign(held, v)
		return
	}
	m.fail("the temporary variable %s is set before it is declared", in.text)
}

func (m *machine) declare(in *instruction, v value) {
	if in.flags&global != 0 {
		m.assign(&m.variables[in.arg], v)
		return
	}
	depth := len(m.frames) - 1
	m.work += len(m.temporariesOf(depth)) / 8
	if held := m.slot(int32(depth), in.arg); held != nil {
		m.assign(held, v)
		return
	}
	m.locals = append(m.locals, temporary{in.arg, v})
}

// assign keeps an emptied list in the definitions that it belonged to.
func (m *machine) assign(held *value, v value) {
	if v.kind == listKind && held.kind == listKind && len(v.list.items) == 0 {
		v.list = m.lists.derived(held.list, nil)
	}
	*held = v
}
