# Each line is a command. The answer is its output, and then its exit status on a line of its own.
exec </dev/ttyS2 >/dev/ttyS2
stty raw -echo
while read -r command; do
	sh -ec "$command" </dev/null 2>&1
	printf '\nexit-status=%d\n' "$?"
done
