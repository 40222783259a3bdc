// Package display is what a page shows, apart from how: tables, charts, findings and the way that
// numbers are written. Reports are laid out in it once, and text, Markdown and the site render that.
package display

// Tone colours a thing and gives it a sign, so that colour is never alone.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Bad     Tone = "bad"
	Doubt   Tone = "doubt"
	Neutral Tone = "neutral"
)

// Word is what a screen reader says for the sign.
func (t Tone) Word() string {
	return map[Tone]string{Good: "Good", Bad: "Bad", Doubt: "Warning", Neutral: "Note"}[t]
}

// Point is one item of a list of findings.
type Point struct {
	Tone Tone
	Text string
}
