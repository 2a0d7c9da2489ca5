package follow

import (
	"errors"
	"io"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/cli/target"
)

var _ = Describe("A wait that is out of touch", func() {
	It("outlasts an outage and a short refusal, but not a token that has expired", func() {
		const kind = target.RollingReboot
		f := newFollower([]target.Target{{Kind: kind, Namespace: "n", Name: "a"}}, io.Discard)
		start, expired, down := time.Now(), apierrors.NewUnauthorized("expired"), errors.New("connection refused")
		Expect(f.lose(kind, expired, start)).To(Succeed())
		Expect(f.lose(kind, down, start.Add(time.Hour))).To(Succeed())
		Expect(f.lose(kind, expired, start.Add(2*time.Hour))).To(Succeed())
		Expect(f.lose(kind, expired, start.Add(2*time.Hour+refusalGrace))).To(Succeed())
		Expect(f.lose(kind, expired, start.Add(3*time.Hour))).To(MatchError(ContainSubstring("log in again")))
	})
})
