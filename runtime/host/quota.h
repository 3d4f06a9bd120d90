// How much of the machine this process may use.
#pragma once

// The processors that the process may run on, or fewer if its CPU quota cannot keep them all busy.
int processor_count(void);

// The CPU quota as a number of processors, rounded up; INT_MAX if there is none. It is read once.
int processor_quota(void);
