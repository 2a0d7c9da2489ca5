package tap

import (
	"bytes"
	"errors"
	"io"
	"time"
)

// piecesInFlight is more than a watch delivers in a second of lag.
const piecesInFlight = 1024

// Lag delays all that the watches deliver, also those that are open already, so that the client's caches are stale.
// Zero ends it.
func (t *Tap) Lag(by time.Duration) { t.lag.Store(int64(by)) }

// piece is what one read of a watch gave.
type piece struct {
	data    []byte
	err     error
	arrived time.Time
}

// lagging reads ahead. To sleep between reads would limit the rate, and a busy watch would fall ever further behind.
func (t *Tap) lagging(watch io.ReadCloser) io.ReadCloser {
	pieces := make(chan piece, piecesInFlight)
	go func() {
		defer close(pieces)
		buffer := make([]byte, 32<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = watch.Read(buffer)
			pieces <- piece{data: bytes.Clone(buffer[:n]), err: err, arrived: time.Now()}
		}
	}()
	late, into := io.Pipe()
	go func() {
		for p := range pieces {
			time.Sleep(time.Until(p.arrived.Add(time.Duration(t.lag.Load()))))
			_, _ = into.Write(p.data) // It fails once the client has gone, and the watch is then closed too.
			if p.err != nil {
				into.CloseWithError(p.err)
			}
		}
	}()
	return lateWatch{PipeReader: late, watch: watch}
}

type lateWatch struct {
	*io.PipeReader
	watch io.Closer
}

func (l lateWatch) Close() error { return errors.Join(l.PipeReader.Close(), l.watch.Close()) }
