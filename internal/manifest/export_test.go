package manifest

// ReadUpTo lets a test reach the limit without half a gibibyte of memory.
var ReadUpTo = readUpTo
