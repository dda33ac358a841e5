model Exchanger "A steam-heated tube in 40 cells. Its dead time and heat transfer both depend on the flow"
  parameter Integer n = 40;
  input Real steam(start = 50) "Valve, %";
  input Real flowSetpoint(start = 4) "kg/s";
  output Real outlet(unit = "K") = water[n];
  output Real pressure = 1.013 * exp(4890 * (1 / 373.15 - 1 / shell)) "bar";
  Real water[n](each start = 320, each fixed = true);
  Real wall[n](each start = 360, each fixed = true);
  Real shell(start = 385, fixed = true);
  Real massFlow(start = 4, fixed = true);
  Real steamFlow = 0.075 * 4 ^ (steam / 100) * sqrt(max(8 - pressure, 0.01)) "kg/s";
  Real inner_ = 16 / n * (massFlow / 4) ^ 0.8 "kW/K";
equation
  8 * der(massFlow) = flowSetpoint - massFlow;
  300 * der(shell) = 2200 * steamFlow - 60 / n * sum(shell - wall[i] for i in 1:n);
  for i in 1:n loop
    400 / n * der(wall[i]) = 60 / n * (shell - wall[i]) - inner_ * (wall[i] - water[i]);
    4.2 * 200 / n * der(water[i]) = 4.2 * massFlow * ((if i == 1 then 293.15 else water[i - 1]) - water[i])
      + inner_ * (wall[i] - water[i]);
  end for;
end Exchanger;
