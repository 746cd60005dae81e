// Who is acting. Every wire ends at the harness: the model never touches a tool or the user.

function drawDiagram(step) {
  const diagram = byId("diagram");
  diagram.dataset.actor = step.actor;
  diagram.ariaLabel = `${step.phase}: ${whoActs(step)}`;
  for (const node of diagram.querySelectorAll(".node")) {
    node.classList.toggle("acting", node.dataset.actor === step.actor);
    node.classList.toggle("addressed", node.dataset.actor === step.to);
  }
  for (const wire of diagram.querySelectorAll(".wire")) {
    wire.classList.toggle("out", wire.dataset.to === step.to);
    wire.classList.toggle("in", wire.dataset.to === step.actor);
  }
  for (const phase of byId("phases").children) {
    phase.ariaCurrent = phase.textContent === step.phase ? "step" : null;
  }
}

const whoActs = (step) => (step.actor === step.to ? step.actor : `${step.actor} → ${step.to}`);
