package lab

import "slices"

// Args are the flags that Start would give the manager, for a caller that runs the process itself.
func (m *Manager) Args() []string {
	return slices.Concat(m.args(), m.lab.options.ManagerFlags)
}
