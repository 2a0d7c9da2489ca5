package metrics

// Size is how many metrics there are: the leader's, and those for each cluster.
func (f *Fleet) Size() int { return 1 + len(f.perCluster) }
