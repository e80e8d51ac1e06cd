/* exp, log and tanh that are the same on every platform (SPEC M1 to M3). */
#ifndef ELEMENTARY_H
#define ELEMENTARY_H

double portable_exp(double x);
double portable_log(double x);
double portable_tanh(double x);

#endif
