package lean

import "k8s.io/utils/lru"

const (
	// mostShared and longestShared bound the table. Strings that many objects have never grow old in it.
	mostShared    = 2048
	longestShared = 512
)

// recent is not package unique, which forgets a string at each collection unless its handle is kept too.
var recent = lru.New(mostShared)

// shared returns an equal string, with the bytes of one that was seen lately if there is one.
func shared[S ~string](text S) S {
	if text == "" || len(text) > longestShared {
		return text
	}
	if seen, found := recent.Get(string(text)); found {
		same, _ := seen.(string)
		return S(same)
	}
	recent.Add(string(text), string(text))
	return text
}

func share(texts ...*string) {
	for _, text := range texts {
		*text = shared(*text)
	}
}
