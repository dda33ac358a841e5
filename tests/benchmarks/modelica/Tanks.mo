model Tanks "Two tanks in series with square-root outflows, a pump and an equal-percentage outlet valve"
  input Real pump(start = 50) "%";
  input Real valve(start = 50) "%";
  output Real h1(unit = "m", start = 1, fixed = true);
  output Real h2(unit = "m", start = 1, fixed = true);
  Real inflow(start = 0.01, fixed = true);
  Real between = 0.01 * sqrt(max(h1, 1e-6));
  Real outflow = 0.01 * 6 ^ ((valve - 50) / 100) * sqrt(max(h2, 1e-6));
equation
  20 * der(inflow) = 0.01 * (max(pump, 0) / 50) ^ 1.3 - inflow;
  0.8 * der(h1) = inflow - between;
  (0.4 + 0.3 * h2) * der(h2) = between - outflow;
end Tanks;
