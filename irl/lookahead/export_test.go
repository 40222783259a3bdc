package lookahead

// EdgesByLevel counts edges over all levels: all of them, and with each state's self-loops as one.
func (g *Graph) EdgesByLevel() (all, merged int) {
	for _, p := range g.parts {
		for _, nodes := range p.within {
			all, merged = all+int(p.first[nodes]), merged+int(p.first[nodes]+nodes)
			for _, loops := range p.idle[:nodes] {
				all += int(loops)
			}
		}
	}
	return all, merged
}

func (g *Graph) States() (n int) {
	for _, p := range g.parts {
		n += len(p.parent)
	}
	return n
}

func (g *Graph) Bytes() (n int64) {
	for _, p := range g.parts {
		n += p.bytes()
	}
	return n
}

func (g *Graph) Draws() int { return len(g.parts[0].draws) }
