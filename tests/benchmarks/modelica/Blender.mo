model Blender "A pumped-out tank, whose level integrates, that blends hot water from a valve into a cold feed"
  input Real hot(start = 50) "%";
  input Real draw(start = 50) "%";
  output Real level(start = 50, fixed = true) "%";
  output Real reading(unit = "K", start = 318.15, fixed = true) "A thermometer in a well";
  Real T(start = 318.15, fixed = true);
  Real hotFlow = 2 * (max(hot, 0) / 50) ^ 1.5 "L/s";
  Real outflow = 0.1 * draw "L/s";
equation
  60 * der(level) = 3 + hotFlow - outflow;
  (100 + 12 * max(level, 0)) * der(T) = 3 * (288.15 - T) + hotFlow * (363.15 - T);
  25 * der(reading) = T - reading;
end Blender;
