package stored

import (
	"encoding/json"
	"fmt"
)

// maxBaselineKiB leaves the rest of a record's progress room in the 256 KiB of its annotations. A write that did not
// fit would be tried for ever, with the node cordoned.
const maxBaselineKiB = 192

// CheckSize refuses a baseline that a record could not hold.
func (b Baseline) CheckSize() error {
	if encoded, _ := json.Marshal(b); len(encoded) > maxBaselineKiB<<10 { // Strings and amounts always marshal.
		return fmt.Errorf("the list of the Node's workloads and extended resources is larger than %d KiB; move pods away, or remove resources from its status", maxBaselineKiB)
	}
	return nil
}
