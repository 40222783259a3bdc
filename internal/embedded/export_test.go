package embedded

// Purge removes records, given by "topic-partition", and all that has been trimmed.
func (b *Broker) Purge(offsets map[string][]int64) error { return b.purge(offsets, nil) }
