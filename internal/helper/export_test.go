package helper

// RunProgram is Linux.Execute without the namespaces, which only e2e/vm may enter.
var RunProgram = runProgram
