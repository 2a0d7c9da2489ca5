package main

// mutant is the product without one safety check. It is found by its function, so other edits leave it be.
type mutant struct {
	name string
	// in is a package below internal, and function is "name" or "Receiver.name".
	in, function string
	// condition, if given, is an expression in the function, which takes the value gives. Otherwise the function
	// returns gives at once.
	condition, gives string
	// ownTestsOnly says why the simulation cannot notice. It is empty if the simulation must.
	ownTestsOnly string
}

var catalog = []mutant{
	{name: "boot ID, in the manager", in: "lifecycle", function: "reboot.rebooted", gives: "false"},
	{name: "success needs a new boot", in: "lifecycle", function: "reboot.rebooted", condition: "r.bootID() != r.Record.Spec.BootID", gives: "true"},
	{name: "boot ID, in the host helper", in: "helper", function: "CheckBoot", gives: "nil"},
	{name: "new boot is healthy", in: "lifecycle", function: "reboot.bootFault", gives: `""`},

	{name: "budget of a group", in: "admission", function: "cluster.judgeGroup", gives: "Obstacle{}"},
	{name: "budget of the cluster", in: "admission", function: "cluster.judgeClusterLimit", gives: "Obstacle{}"},
	{name: "budget, groups take turns", in: "admission", function: "cluster.judgeTurn", gives: "Obstacle{}"},
	{name: "budget, a grant is checked again", in: "grant", function: "AnswerTo", condition: "r.Outcome == admission.Start", gives: "true"},
	{
		name: "budget, against live grants", in: "grant", function: "See", gives: "View{Objects: objects}",
		ownTestsOnly: "the worlds do not reach it: it needs a fleet's limit, or two leaders and one request granted twice",
	},
	{name: "budget, against live rules", in: "grant", function: "WorkFor", condition: "work.LiveRules || r.Granted", gives: "false"},

	{name: "window, at admission", in: "admission", function: "closed", gives: "func(*cluster, *Request) Obstacle { return Obstacle{} }"},
	{name: "window, up to the point of no return", in: "admission", function: "Recheck", condition: `opening.Reason != ""`, gives: "false"},
	{
		name: "window, bounds the deadline", in: "lifecycle", function: "reboot.deadline",
		gives: "r.Now.Add(r.Clearance.Settings.SignalTimeout).Truncate(time.Second)",
	},
	{name: "deadline, in the host helper", in: "helper", function: "Order.inTime", gives: "act(h)"},
	{name: "deadline, before an undo", in: "lifecycle", function: "reboot.declined", condition: "r.Now.Before(deadline)", gives: "false"},
	{name: "freeze", in: "rules", function: "Rules.freezes", gives: "nil, Opening{}"},
	{name: "policy removed", in: "admission", function: "policyRemoved", gives: `""`},

	{name: "drained", in: "lifecycle", function: "reboot.drain", gives: "Step{}, false"},
	{name: "quorum, by conditions", in: "admission", function: "controlPlaneUnsafe", gives: `""`},
	{name: "quorum, by the members' pods", in: "lifecycle", function: "reboot.checkControlPlane", gives: "Step{}, false"},
	{name: "cordon ownership", in: "lifecycle", function: "reboot.cordon", condition: "node.Spec.Unschedulable", gives: "false"},
	{name: "health-check shield", in: "marks", function: "Shielded", gives: "true"},
	{name: "shield ownership", in: "marks", function: "claim", condition: "value == rebootv1.ShieldValue", gives: "true"},
}
