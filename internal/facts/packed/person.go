package packed

import "github.com/questlog/questlog/wire"

// A Person says which of the rows under one id are in use.
type Person struct {
	// IDs has the account's first. It is empty for a guest's id, whose facts are under its account.
	IDs []string
	// A row of an older version than its page's, or of a later page, is left over from an earlier fold.
	Pages []Page
	Played
}

// Played has the times of a person's first and last play, which are 0 if they have none.
type Played struct {
	First, Last int64
	// Live is set if the last arrived as it happened, as from a live game and not an export.
	Live bool
}

// A Page is the version of one, and the day that it starts on.
type Page struct {
	Version uint64
	Day     int64
}

// InUse reports whether a row belongs to the person's history as it now is.
func (p *Person) InUse(page int, version uint64) bool {
	return page < len(p.Pages) && version >= p.Pages[page].Version
}

// Bytes packs the person, for a row of some version under their account's id.
func (p *Person) Bytes(version uint64) []byte {
	var w wire.Writer
	w.Count(len(p.IDs))
	for _, guest := range p.IDs[min(1, len(p.IDs)):] {
		w.Text(guest)
	}
	w.Count(len(p.Pages))
	last := Page{Version: version}
	for _, page := range p.Pages {
		w.Int(int64(page.Version - last.Version))
		w.Int(page.Day - last.Day)
		last = page
	}
	w.Int(p.First)
	w.Int(p.Last - p.First)
	w.Bool(p.Live)
	return w.Data
}

// Read replaces the person with what Bytes packed.
func (p *Person) Read(id string, version uint64, data string) error {
	r := wire.NewReader(data)
	p.IDs, p.Pages = p.IDs[:0], p.Pages[:0]
	for i := range r.Len() {
		if i > 0 {
			id = r.Text()
		}
		p.IDs = append(p.IDs, id)
	}
	last := Page{Version: version}
	for range r.Len() {
		last = Page{last.Version + uint64(r.Int()), last.Day + r.Int()}
		p.Pages = append(p.Pages, last)
	}
	p.First = r.Int()
	p.Last, p.Live = p.First+r.Int(), r.Bool()
	return r.Close()
}
