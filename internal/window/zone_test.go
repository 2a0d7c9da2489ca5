package window_test

import (
	"archive/zip"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/internal/window"
)

var _ = Describe("The built-in zones", func() {
	It("all work, apart from abbreviations and the placeholder", func() {
		refused := []string{"CET", "EET", "EST", "HST", "MET", "MST", "UCT", "WET", "Factory"}
		archive, err := zip.OpenReader("zoneinfo.zip")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(archive.Close)
		Expect(len(archive.File)).To(BeNumerically(">", 500))
		for _, file := range archive.File {
			if slices.Contains(refused, file.Name) {
				Expect(window.Parse("Sun " + file.Name)).Error().To(HaveOccurred())
				continue
			}
			Expect(openings(calendar("Sun "+file.Name), "2027-03-01T00:00:00Z", 2)).To(HaveLen(2), file.Name)
		}
	})
})
