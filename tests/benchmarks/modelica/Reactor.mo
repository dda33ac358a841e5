model Reactor "A cooled stirred tank with a first-order exothermic reaction, which ignites if cooled too little"
  input Real Tc(unit = "K", start = 295) "Coolant supply temperature";
  input Real q(start = 100) "Feed, L/min";
  output Real T(unit = "K", start = 317.7, fixed = true);
  output Real Ca(start = 0.927, fixed = true) "mol/L";
  Real Tj(start = 295, fixed = true) "Jacket temperature";
  Real rate = 7.2e10 * exp(-8750 / T) * Ca "mol/L/min";
equation
  60 * der(Ca) = q / 100 * (1 - Ca) - rate;
  60 * der(T) = q / 100 * (350 - T) + 209.2 * rate + 2.092 * (Tj - T);
  30 * der(Tj) = Tc - Tj;
end Reactor;
