package intern

// Names numbers strings from 0, in the order they are added. The zero value is empty.
type Names struct {
	List  []string
	Index map[string]int32
}

// Add returns the number of a name, which is the next one if the name is new.
func (n *Names) Add(name string) int32 {
	id, known := n.Index[name]
	if !known {
		if n.Index == nil {
			n.Index = map[string]int32{}
		}
		id = int32(len(n.List))
		n.Index[name], n.List = id, append(n.List, name)
	}
	return id
}
