package archive

import "cmp"

// Limits bound what an archive may unpack to.
type Limits struct {
	// Bytes is the total size of the files. Default: 1 GiB.
	Bytes int64
	// Entries counts files, links and directories, implied ones too. Default: 100,000.
	Entries int
}

// A budget counts towards the limits.
type budget struct{ limits, used Limits }

func newBudget(limits Limits) budget {
	return budget{limits: Limits{Bytes: cmp.Or(limits.Bytes, 1<<30), Entries: cmp.Or(limits.Entries, 100_000)}}
}

// charge is called before anything is written.
func (b *budget) charge(entries int, size int64) error {
	if b.used.Entries += entries; b.used.Entries > b.limits.Entries {
		return faultf("the archive has more than the limit of %d entries; pack fewer, or raise artifact_limits.entries", b.limits.Entries)
	}
	if size > b.limits.Bytes-b.used.Bytes {
		return faultf("the archive unpacks to more than the limit of %d bytes; pack less, or raise artifact_limits.unpacked", b.limits.Bytes)
	}
	b.used.Bytes += max(size, 0)
	return nil
}
