/* A heater, as an FMU for FMI 2 and 3, co-simulation and model exchange. Its co-simulation takes one Euler
   step, as some tools' does. MISBEHAVE is C that runs with each rate, once the valve is past 70 %. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef MISBEHAVE
#define MISBEHAVE
#endif

enum { STEAM, FEED, BOOST, T, IS_HOT, COUNT };
typedef struct { double v[COUNT], time; } Heater;

static int rate(Heater *h, double *out) {
    if (h->v[STEAM] > 70) { MISBEHAVE; }
    double heat = 40 * pow(h->v[STEAM] / 50, 1.3) + 5 * h->v[BOOST];
    *out = (h->v[FEED] + heat - h->v[T]) / 40;
    return 0;
}
static int step(Heater *h, double seconds) {
    double r;
    if (rate(h, &r)) return 3;
    h->v[T] += seconds * r;
    h->v[IS_HOT] = h->v[T] >= 343.15;
    return 0;
}
static void *make(void) {
    Heater *h = calloc(1, sizeof *h);
    h->v[STEAM] = 50, h->v[FEED] = 293.15, h->v[T] = 300;
    puts("The heater writes to standard output."), fflush(stdout);
    return h;
}

#define OK(name) int fmi2##name() { return 0; } int fmi3##name() { return 0; }
#define BOTH(name2, name3, arguments, body) int fmi2##name2 arguments body int fmi3##name3 arguments body
#define ALL(statement) { for (size_t i = 0; i < n; i++) statement; return 0; }

OK(SetupExperiment) OK(EnterInitializationMode) OK(ExitInitializationMode) OK(Terminate) OK(EnterEventMode)
OK(EnterContinuousTimeMode) OK(CompletedIntegratorStep)
void *fmi2Instantiate() { return make(); }
void *fmi3InstantiateCoSimulation() { return make(); }
void *fmi3InstantiateModelExchange() { return make(); }
BOTH(FreeInstance, FreeInstance, (Heater *h), { free(h); return 0; })
BOTH(SetReal, SetFloat64, (Heater *h, unsigned *r, size_t n, double *x), ALL(h->v[r[i]] = x[i]))
BOTH(GetReal, GetFloat64, (Heater *h, unsigned *r, size_t n, double *x), ALL(x[i] = h->v[r[i]]))
int fmi2SetBoolean(Heater *h, unsigned *r, size_t n, int *x) ALL(h->v[r[i]] = x[i])
int fmi3SetBoolean(Heater *h, unsigned *r, size_t n, bool *x) ALL(h->v[r[i]] = x[i])
int fmi2GetBoolean(Heater *h, unsigned *r, size_t n, int *x) ALL(x[i] = h->v[r[i]])
int fmi3GetBoolean(Heater *h, unsigned *r, size_t n, bool *x) ALL(x[i] = h->v[r[i]])
BOTH(DoStep, DoStep, (Heater *h, double now, double seconds), { return step(h, seconds); })
BOTH(SetTime, SetTime, (Heater *h, double time), { h->time = time; return 0; })
BOTH(SetContinuousStates, SetContinuousStates, (Heater *h, double *x, size_t n), ALL(h->v[T] = *x))
BOTH(GetContinuousStates, GetContinuousStates, (Heater *h, double *x, size_t n), ALL(*x = h->v[T]))
BOTH(GetNominalsOfContinuousStates, GetNominalsOfContinuousStates, (Heater *h, double *x, size_t n), ALL(*x = 1))
BOTH(GetEventIndicators, GetEventIndicators, (Heater *h, double *x, size_t n), ALL(*x = h->v[T] - 343.15))
BOTH(GetDerivatives, GetContinuousStateDerivatives, (Heater *h, double *x), { return rate(h, x); })
BOTH(NewDiscreteStates, UpdateDiscreteStates, (Heater *h), { h->v[IS_HOT] = h->v[T] >= 343.15; return 0; })
