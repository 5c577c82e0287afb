package content

import "os"

// A spool is a temporary file for what a body holds past MaxSize. A network can be
// faster than the checks. To read more slowly instead would add to the latency
// that is being measured, and could turn a healthy response into a timeout.
type spool struct {
	file     *os.File
	size     int64
	unlinked bool
}

// spill adds part to the spool.
func (b *Body) spill(part []byte) {
	b.spool.size += int64(len(part))
	if b.budget.spooled.Add(int64(len(part))) > MaxSpooled {
		b.drop(NoRoom)
	} else if err := b.spool.write(part); err != nil {
		b.drop(NoRoom)
	}
}

func (s *spool) write(part []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "loadcheck-body-"); err != nil {
			return err
		}
		s.unlinked = os.Remove(s.file.Name()) == nil // so that not even a crash leaves it; Windows refuses
	}
	_, err = s.file.Write(part)
	return err
}

func (b *Body) dropSpool() {
	if b.spool.size == 0 {
		return
	}
	switch file := b.spool.file; {
	case file == nil:
	case b.spool.unlinked:
		go file.Close() // freeing it takes milliseconds, and the caller may be reading other responses
	default:
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
	b.budget.spooled.Add(-b.spool.size)
	b.spool = spool{}
}
